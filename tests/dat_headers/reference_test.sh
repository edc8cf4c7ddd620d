#!/usr/bin/env bash
# Our DAT 2.0 headers mean what those of libdapl-dev mean, and the comparison sees each kind of slip.
set -euo pipefail
# shellcheck source=tests/report.sh
source tests/report.sh

[[ -e /usr/include/dat2/udat.h ]] || skip "libdapl-dev is not installed"

compare() { python3 tests/dat_headers/compare_headers.py /usr/include "$1"; }

# notices FILE SED_SCRIPT NAME: the comparison must fail on this change, and name what has changed.
notices() {
  local copy output
  copy=$(mktemp -d -p "$TEST_TMPDIR")
  cp -rL include/dat2 "$copy"
  sed -i "$2" "$copy/dat2/$1"
  if output=$(compare "$copy" 2>&1) || ! grep -q "^+.*$3\|error.*$3" <<<"$output"; then
    echo "$output"$'\n'"unnoticed in $1: $2"
    exit 1
  fi
}

compare include
notices dat_error.h '/DAT_INVALID_HANDLE_CSP/d' DAT_INVALID_HANDLE_CSP
notices dat_macros.h 's/\(DAT_EP_FIELD_COMM .*\)2)/\13)/' DAT_EP_FIELD_COMM
notices dat_types.h 's/DAT_FD fd;/DAT_UINT32 fd;/' proxy.fd
notices dat.h 's/\(dat_srq_resize(.*\)DAT_COUNT/\1DAT_VLEN/' dat_srq_resize
notices dat_ib_extensions.h 's/(DAT_UINT64)(addend)/(addend)/' dat_ib_post_fetch_and_add
