#!/usr/bin/env bash
# What is too old is named in one line, and the oldest that will do passes.
set -euo pipefail
check=$PWD/bazel/check_toolchain.sh
cd "$TEST_TMPDIR"
export CC=$PWD/cc PKG_CONFIG_LIBDIR=$PWD

# verdict "MACRO VERSION" ABSEIL LIBIBVERBS
verdict() {
  printf '#!/bin/sh\necho "#define %s"\n' "$1" >cc && chmod +x cc
  printf 'Name: a\nDescription: a\nVersion: %s\n' "$2" >absl_strings.pc
  printf 'Name: v\nDescription: v\nVersion: %s\n' "$3" >libibverbs.pc
  "$check" 2>&1 && echo passes
}

set -x
[[ $(verdict '__GNUC__ 11' 20210324 1.14.39.0) == passes ]]
[[ $(verdict '__GNUC__ 16' 20260526 1.15.65.0) == passes ]]
[[ $(verdict '__GNUC__ 8' 20210324 1.14.39.0) == 'fauxband: the build needs GCC 11 or later (not 8); '* ]]
[[ $(verdict '__GNUC__ 10' 20200923 1.11.33.2) == *'(not 10), Abseil '*'(not 20200923), rdma-core '*'(not 33);'* ]]
[[ $(verdict $'__clang__ 1\n#define __clang_major__ 14' 20210324 1.14.39.0) == *'clang 16 or later (not 14)'* ]]
