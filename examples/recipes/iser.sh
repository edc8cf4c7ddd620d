#!/bin/sh
# tgtd serves a disk on host1, and libiscsi asks for its name over iSER.
set -e
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT
export TGT_IPC_SOCKET=control PATH="$PATH:/usr/sbin"
target=iqn.2026-01.test:disk initiator=iqn.2026-01.test:host

admin() { tgtadm --lld iser --tid 1 "$@"; }
patiently() { until "$@" 2>/dev/null; do kill -0 $! && sleep 0.05 || exit; done; }

truncate -s 8M disk
fauxband on host1 -- tgtd -f --iser pool_sz_mb=128 --iscsi portal=127.0.0.1:3261 &
patiently admin --mode target --op new -T $target
admin --mode logicalunit --op new --lun 1 -b disk
# Over iSER, a target needs both.
admin --mode target --op bind -I ALL
admin --mode target --op bind -Q $initiator

iscsi-inq -i $initiator iser://127.0.1.1:3260/$target/1

patiently admin --mode target --op delete
tgtadm --mode system --op delete
wait $!
