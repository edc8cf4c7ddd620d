# Ordinary DAT 2.0 programs, built with pkg-config. On libdapl-dev instead: make DAT=-ldat2
CFLAGS = -O2 -Wall -Wextra
DAT = $(shell pkg-config --cflags --libs fauxband-dat2)

all: client server

client server: %: %.c common.h
	$(CC) $(CFLAGS) $(LDFLAGS) $< $(DAT) -o $@

# The client starts once the server has printed its port.
TALK = bash -o pipefail -c './server faux0 | { read port; ./client faux1 127.0.0.1 $$port hello; } | grep HELLO'

check: all
	fauxband run --check --timeout 1m -- $(TALK)
	fauxband run --fault 'drop op=send nth=1' --timeout 1m -- $(TALK)

.PHONY: all check
