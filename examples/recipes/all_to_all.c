/* An MPI program: each rank sends each other one a small and a large message, and checks its own.
 */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int value(int from, int to, int index) { return (from * 251 + to) * 100003 + index; }

static void exchange(int rank, int ranks, int count) {
  int* const out = calloc((size_t)ranks * count, sizeof *out);
  int* const in = calloc((size_t)ranks * count, sizeof *in);
  if (out == NULL || in == NULL) abort();
  for (int i = 0; i < ranks * count; ++i) out[i] = value(rank, i / count, i % count);
  MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
  for (int i = 0; i < ranks * count; ++i) {
    if (in[i] == value(i / count, rank, i % count)) continue;
    fprintf(stderr, "rank %d has wrong data from rank %d\n", rank, i / count);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  free(in);
  free(out);
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  exchange(rank, ranks, 4);
  exchange(rank, ranks, 100000);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("%d ranks have exchanged their data\n", ranks);
  return MPI_Finalize();
}
