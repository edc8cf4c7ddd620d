#!/usr/bin/env bash
# on_other_release.sh PREFIX: a tarball works with this system's compiler, rdma-core and programs.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../ci/setup.sh"
export PATH=$1/bin:$PATH PKG_CONFIG_PATH=$1/lib/pkgconfig

fauxband conform | tail -n 1
need_packages gcc libc6-dev make pkg-config ibverbs-utils libibverbs-dev librdmacm-dev
links=$(ldd -r "$1"/lib/fauxband/libdaplverbs.so.2 2>&1)
[[ $links != *@(not found|undefined symbol)* ]] ||
  die "the provider for real adapters does not load: $links"
fauxband run -- ibv_devinfo | grep PORT_ACTIVE

cd "$(mktemp -d)"
cp -r "$1"/share/doc/fauxband/examples/. .
for example in dat dat-1.2 failover; do make -s -C "$example" check; done
# A finding with its line takes the supervisor, the unwinder and the bundled elfutils.
cc -g gather.c -o gather -lrdmacm -libverbs -pthread
! fauxband explore --runs 40 -- ./gather &>found || die "explore has missed the race of gather.c"
grep 'Collect  *gather.c:[0-9]' found || die "$(<found)"
