#!/usr/bin/env bash
# Our DAT 2.0 headers mean what those of libdapl-dev mean, and the comparison sees each kind of slip.
set -euo pipefail
# shellcheck source=tests/report.sh
source tests/report.sh

[[ -e /usr/include/dat2/udat.h ]] || skip "libdapl-dev is not installed"

compare() { python3 tests/dat_headers/compare_headers.py /usr/include "$1"; }

# notices NAME...: the comparison must fail on the changed copy, and name each of these.
notices() {
  local output name
  output=$(! compare "$copy" 2>&1) || { echo "the changed copy passes" && exit 1; }
  for name; do
    grep -q "^+.*$name\|error.*$name" <<<"$output" || { echo "$output"$'\n'"unnoticed: $name" && exit 1; }
  done
}

compare include

copy=$(mktemp -d -p "$TEST_TMPDIR")
cp -rL include/dat2 "$copy"
sed -i 's/\(DAT_EP_FIELD_COMM .*\)2)/\13)/' "$copy/dat2/dat_macros.h"
sed -i 's/DAT_FD fd;/DAT_UINT32 fd;/' "$copy/dat2/dat_types.h"
sed -i 's/\(dat_srq_resize(.*\)DAT_COUNT/\1DAT_VLEN/' "$copy/dat2/dat.h"
sed -i 's/(DAT_UINT64)(addend)/(addend)/' "$copy/dat2/dat_ib_extensions.h"
notices DAT_EP_FIELD_COMM proxy.fd dat_srq_resize dat_ib_post_fetch_and_add
# Apart from those, since nothing compiles without it.
sed -i '/DAT_INVALID_HANDLE_CSP/d' "$copy/dat2/dat_error.h"
notices DAT_INVALID_HANDLE_CSP
