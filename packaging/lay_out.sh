#!/usr/bin/env bash
# lay_out.sh BUILT PREFIX: copies Bazel's //:prefix, and adds all that needs no compiler.
#
# That is kept out of //:prefix so that a change to docs/ does not run every test again.
set -euo pipefail
built=$1 prefix=$2
here=$(dirname "${BASH_SOURCE[0]}")
version=$("$built/bin/fauxband" --version)
version=${version#* }

# put PATH: writes the standard input there.
put() { install -D -m 644 /dev/stdin "$prefix/$1"; }

with_version() { sed "s/@VERSION@/$version/" "$1"; }

find "$built/" ! -type d -printf '%P\0' | while read -r -d '' file; do
  mode=755
  [[ $file != include/* && $file != share/* && $file != *.so* ]] || mode=644
  install -D -m "$mode" "$built/$file" "$prefix/$file"
done
ln -sf libfauxband.so.0 "$prefix/lib/fauxband/libfauxband.so"
ln -sf libdat2.so.2 "$prefix/lib/fauxband/libdat2.so"

for template in "$here"/pkgconfig/*.pc.in; do
  with_version "$template" | put "lib/pkgconfig/$(basename "$template" .in)"
done
put lib/cmake/Fauxband/FauxbandConfig.cmake <"$here/cmake/FauxbandConfig.cmake"
with_version "$here/cmake/FauxbandConfigVersion.cmake.in" |
  put lib/cmake/Fauxband/FauxbandConfigVersion.cmake
put share/fauxband/bazel/repository.bzl <"$here/bazel/repository.bzl"
put share/fauxband/bazel/defs.bzl <"$here/../defs.bzl"
with_version "$here/bazel/MODULE.bazel.in" | put share/fauxband/bazel/MODULE.bazel
put share/fauxband/bazel/BUILD <<<'exports_files(["repository.bzl"])'
put share/fauxband/bazel/WORKSPACE <<<'workspace(name = "fauxband_package")'

# By kind, so that nothing comes along that was built in an example's folder.
(cd "$here/.." && find LICENSE README.md docs examples -name build -prune -o -type f \
  -regextype egrep -regex '.*\.(md|c|cc|h|sh|supp|faults|yaml)|examples/.*/(Dockerfile|BUILD|WORKSPACE|MODULE\.bazel|\.bazelrc|Makefile|CMakeLists.txt)|LICENSE' \
  -print0) | while read -r -d '' file; do
  put "share/doc/fauxband/$file" <"$here/../$file"
  [[ ! -x $here/../$file ]] || chmod 755 "$prefix/share/doc/fauxband/$file"
done
