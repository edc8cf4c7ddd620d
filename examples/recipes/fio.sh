#!/bin/bash
# fio's rdma engine writes 4 MiB from host0 to host1.
set -eo pipefail
job=(--ioengine=rdma --port=8998 --bs=64k --size=4m)

fauxband on host1 -- stdbuf -oL fio --name=server "${job[@]}" --rw=read --iodepth=16 | {
  sed -u '/waiting for connection/q'
  fio --name=client "${job[@]}" --rw=write --iodepth=4 --hostname=127.0.1.1 --verb=write
  cat
}
