#!/usr/bin/env bash
# installation_test.sh RELEASE: an installation still has that release's paths, sonames and exports.
#
# A line of RELEASE/paths.txt is a path, and for a public library its soname.
set -euo pipefail
export LC_ALL=C
release=$1 installed=$TEST_TMPDIR/installed
status=0

complain() {
  echo "$1"
  status=1
}

exports_of() {
  readelf --version-info "$1" | sed -n 's/.*Flags: none .*Cnt: .*Name: /version /p'
  nm --dynamic --defined-only --with-symbol-versions "$1" | cut -d ' ' -f 3
}

# A symbol may get a new default version. Old binaries then need NAME@VERSION, and sources need NAME.
as_needs() { sed -E 's/^(.*)@@(.*)$/\1@\2\n\1/' | sort -u; }

"$(dirname "$(realpath WORKSPACE)")/packaging/lay_out.sh" "$PWD/prefix" "$installed"

while read -r path soname; do
  if [[ ! -e $installed/$path ]]; then
    complain "$path is no longer installed"
  elif [[ $soname ]]; then
    [[ $(readelf -d "$installed/$path") == *"soname: [$soname]"* ]] ||
      complain "$path no longer has the soname $soname"
    needs=$(as_needs <"$release/exports/$soname.txt")
    lost=$(comm -23 - <(exports_of "$installed/$path" | as_needs) <<<"$needs")
    [[ ! $lost ]] || complain "$path no longer exports: $lost"
  fi
done <"$release/paths.txt"
exit "$status"
