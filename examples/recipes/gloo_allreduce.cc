// One rank of a ring allreduce on Gloo's verbs transport:
// gloo_allreduce RANK RANKS FOLDER [destroy]
//
// The ranks find each other through files in FOLDER. They leave Gloo's objects standing unless told
// to destroy them, since those destructors race with Gloo's own thread.

#include <gloo/allreduce_ring.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 4 && argc != 5) return 2;
  const int rank = std::stoi(argv[1]);
  const int ranks = std::stoi(argv[2]);
  gloo::rendezvous::FileStore store(argv[3]);
  auto device = gloo::transport::ibverbs::CreateDevice({"faux0", 1, 0});
  const auto context = std::make_shared<gloo::rendezvous::Context>(rank, ranks);
  context->connectFullMesh(store, device);

  std::vector<int> numbers(10000, rank + 1);
  gloo::AllreduceRing<int> allreduce(context, {numbers.data()}, static_cast<int>(numbers.size()));
  allreduce.run();

  // A rank that left now could take its QPs away from under another's last message.
  store.set("done" + std::to_string(rank), {'.'});
  for (int other = 0; other < ranks; ++other) store.wait({"done" + std::to_string(other)});

  std::cout << "rank " << rank << " has the sum " << numbers[0] << '\n' << std::flush;
  const int sum = ranks * (ranks + 1) / 2;
  const bool right = std::all_of(numbers.begin(), numbers.end(), [&](int n) { return n == sum; });
  const int status = right ? EXIT_SUCCESS : EXIT_FAILURE;
  if (argc == 4) std::quick_exit(status);
  return status;
}
