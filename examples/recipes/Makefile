# The programs of docs/recipes.md. Each needs only its own library's packages.
CFLAGS = -g -O2 -Wall -Wextra
CXXFLAGS = $(CFLAGS)
# Where MPICH is installed.
MPICH = $(CONDA_PREFIX)

all_to_all_openmpi: all_to_all.c
	mpicc.openmpi $(CFLAGS) $< -o $@

all_to_all_mpich: all_to_all.c
	$(CC) $(CFLAGS) -I$(MPICH)/include $< -L$(MPICH)/lib -Wl,-rpath,$(MPICH)/lib -lmpi -o $@

gloo_allreduce: LDLIBS = -lgloo
rpma_read: LDLIBS = -lrpma
