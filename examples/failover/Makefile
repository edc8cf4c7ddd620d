# An ordinary rdma_cm program. Only `make check` needs Fauxband.
CFLAGS = -O2 -Wall -Wextra
LDLIBS = -lrdmacm -libverbs

node: node.c

check: node
	fauxband run --hosts 3 --timeout 1m -- bash failover_test.sh ./node

.PHONY: check
