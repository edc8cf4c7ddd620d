#!/usr/bin/env bash
# check_portable.sh PREFIX: its binaries need nothing that RHEL 8 lacks, and offer a program that
# loads them no part of libstdc++ or Abseil. Prints each one that does.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
# shellcheck source=packaging/binaries.sh
source "$(dirname "${BASH_SOURCE[0]}")/binaries.sh"

# rdma-core 32 came with RHEL 8.4.
declare -A newest=([GLIBC]=2.28 [GCC]=7.0.0 [ZLIB]=1.2.9 [IBVERBS]=1.11 [RDMACM]=1.3)

faults_of() {
  local library version
  readelf -d "$1" | sed -nE 's/.*\(NEEDED\).*\[(lib(stdc\+\+|absl_).*)\]/needs \1/p
    s/.*\(R(UN)?PATH\).*(\[|:)(\/[^]:]*).*/looks for libraries in \3/p'
  readelf --version-info "$1" | sed -n 's/.*Name: \([A-Z]*\)_\([^ ]*\) *Flags.*Version.*/\1 \2/p' |
    while read -r library version; do
      [[ ! -v newest[$library] ]] || printf '%s\n' "$version" "${newest[$library]}" | sort -C -V ||
        echo "needs ${library}_$version"
    done
  [[ $1 == *.so* ]] || return 0
  nm --dynamic --defined-only "$1" | cut -d ' ' -f 3 | sed -nE '/fauxband/d
    s/^(_Z(T[VIS]|GV)?N?K?(S[a-z]|4absl|9__gnu)|_Z[nd][wal]|__cxa_|__gxx_|Absl).*/exports &/p'
}

faults=$(binaries_in "$1" | while read -r file; do
  faults_of "$file" | while read -r fault; do echo "${file#"$1"/} $fault"; done
done)
[[ -z $faults ]] || { echo "$faults" >&2 && exit 1; }
