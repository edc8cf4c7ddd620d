#!/usr/bin/env bash
# Each installed library exports exactly what packaging/abi/SONAME.txt lists.
#
# After a change that is meant: ci/bazel run //packaging:abi_test -- --update
set -euo pipefail
export LC_ALL=C

# The C++ interface between our own libraries changes with them, so it is one line.
exports_of() {
  readelf --version-info "$1" | sed -n 's/.*Flags: none .*Cnt: .*Name: /version /p' | sort -V
  nm --dynamic --defined-only --with-symbol-versions --demangle "$1" | cut -d ' ' -f 2- |
    sed -E -e '/^A /d' -e 's/^. //' -e 's/^([^(]* )?fauxband::emu::.*@@/fauxband::emu::*@@/' |
    sort -u
}

lists=packaging/abi actual=$(mktemp -d)
trap 'rm -rf "$actual"' EXIT
while read -r library; do
  soname=$(readelf -d "$library" 2>/dev/null | sed -n 's/.*(SONAME).*\[\(.*\)\]/\1/p') || continue
  exports_of "$library" >"$actual/${soname:?$library has no soname}.txt"
done < <(find -L prefix/lib -type f -name '*.so*')

if [[ ${1:-} == --update ]]; then
  rm "${BUILD_WORKSPACE_DIRECTORY:?}/$lists"/*.txt
  cp "$actual"/*.txt "$BUILD_WORKSPACE_DIRECTORY/$lists"
elif ! diff -U 0 --new-file "$lists" "$actual"; then
  echo "If that is meant, run: ci/bazel run //packaging:abi_test -- --update"
  exit 1
fi
