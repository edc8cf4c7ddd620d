#!/usr/bin/env bash
# Says in one line what is too old to build Fauxband. What is missing, it leaves to others.
set -euo pipefail

too_old=()

# at_least NAME FOUND OLDEST
at_least() {
  [[ -z $2 ]] || printf '%s\n' "$3" "$2" | sort -C -V || too_old+=("$1 $3 or later (not $2)")
}

version_of() { pkg-config --modversion "$1" 2>/dev/null || true; }

macros=$("${CC:-gcc}" -dM -E -x c /dev/null 2>/dev/null || true)
macro() { sed -n "s/^#define $1 //p" <<<"$macros"; }
if [[ $(macro __clang__) ]]; then
  at_least clang "$(macro __clang_major__)" 16
else
  at_least GCC "$(macro __GNUC__)" 11
fi
at_least Abseil "$(version_of absl_strings)" 20210324
# libibverbs 1.14.39.0 is that of rdma-core 39.
at_least rdma-core "$(version_of libibverbs | cut -d . -f 3)" 39
at_least CLI11 "$(version_of CLI11)" 2.1
at_least toml++ "$(version_of tomlplusplus)" 3

((${#too_old[@]})) || exit 0
printf -v list '%s, ' "${too_old[@]}"
echo "fauxband: the build needs ${list%, }; the tarball runs on older systems" >&2
exit 2
