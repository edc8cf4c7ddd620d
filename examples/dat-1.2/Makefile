CFLAGS = -O2 -Wall -Wextra $(shell pkg-config --cflags fauxband-dat)
LDLIBS = $(shell pkg-config --libs fauxband-dat)

rdma_read:

check: rdma_read
	fauxband run --check --timeout 1m -- ./rdma_read faux0 >output
	grep 'read with DAT 1.2' output

.PHONY: check
