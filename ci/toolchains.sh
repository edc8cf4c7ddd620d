# shellcheck shell=bash
# Sourced after setup.sh: compilers and libraries other than the system's, from conda-forge.
#
# A toolchain is a folder in the cache. It has the packages in conda/, and before them in each search
# path its own bin/, include/ and lib/. bin/cc is the compiler with those paths.

shopt -s extglob

install_conda_packages() {
  say "installing from conda-forge: $*"
  micromamba create -y -q -p "$toolchain/conda" -c conda-forge "$@" \
    elfutils tomlplusplus valgrind xxhash zlib >&2
  # Its own description asks for libraries that only a static link needs.
  describe_library libdw 0 '' -ldw
  # It has none, and is only headers.
  describe_library tomlplusplus 3 '' ''
}

# describe_library NAME VERSION CFLAGS LIBS
describe_library() {
  printf 'Name: %s\nDescription: %s\nVersion: %s\nCflags: %s\nLibs: %s\n' "$1" "$@" \
    >"$toolchain/lib/pkgconfig/$1.pc"
}

# write_compiler PROGRAM OPTION...
write_compiler() {
  ln -s "$(command -v ld.lld)" "$toolchain/bin/ld.lld"
  printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "$toolchain/conda/bin/$1" "${@:2}" \
    -B "$toolchain/bin" -isystem "$toolchain/include" -isystem "$toolchain/conda/include" \
    "-L$toolchain/lib" "-L$toolchain/conda/lib" "-Wl,-rpath,$toolchain/lib:$toolchain/conda/lib")" |
    install -m 755 /dev/stdin "$toolchain/bin/cc"
}

# Ubuntu 22.04's versions. Its rdma-core is 39, which neither Debian nor conda-forge has, so the
# headers are those of 33, with the field and the two calls that we use of 35 and 36.
make_oldest() {
  install_conda_packages gxx=11 sysroot_linux-64=2.34 abseil-cpp=20210324 gmock=1.11 cli11=2.3 \
    nlohmann_json=3.10 rdma-core
  write_compiler x86_64-conda-linux-gnu-gcc
  unpack_from_release bullseye "$toolchain/debian" libibverbs-dev librdmacm-dev
  cp -r "$toolchain"/debian/usr/include/{infiniband,rdma} "$toolchain/include"
  sed -i 's/uint32_t xrc_odp_caps;/& uint32_t phys_port_cnt_ex;/' "$toolchain/include/infiniband/verbs.h"
  cat >>"$toolchain/include/infiniband/verbs.h" <<'END'
#pragma once
enum ibv_fork_status { IBV_FORK_DISABLED, IBV_FORK_ENABLED, IBV_FORK_UNNEEDED };
__BEGIN_DECLS
enum ibv_fork_status ibv_is_fork_initialized(void);
int ibv_query_qp_data_in_order(struct ibv_qp*, enum ibv_wr_opcode, uint32_t);
__END_DECLS
END
}

make_newest_gcc() {
  install_conda_packages gxx sysroot_linux-64 libabseil gmock cli11 nlohmann_json rdma-core
  write_compiler x86_64-conda-linux-gnu-gcc
}

make_newest_clang() {
  install_conda_packages clangxx sysroot_linux-64 libabseil gmock cli11 nlohmann_json rdma-core
  # It would warn of the linker's options whenever it only compiles.
  write_compiler clang -Qunused-arguments
}

# Our libraries pass hash tables to each other, and each copy of Abseil hashes in its own way. So
# there is one, in a namespace and a library whose names no program of a user's asks for.
make_private_abseil() {
  local conda=$toolchain/conda all=$toolchain/lib/abseil.o module
  cp -r "$conda/include/absl" "$toolchain/include"
  # A mangled name holds its length, so the new one is as long.
  local rename=s/lts_20220623/for_fauxband/g
  sed -i "$rename" "$toolchain/include/absl/base/options.h"
  "$conda/bin/x86_64-conda-linux-gnu-ld" -r --whole-archive -o "$all" \
    "$conda"/lib/libabsl_!(flags*|random*|*test*).a
  nm --format=just-symbols "$all" | sort -u | sed -n "/lts_20220623/{h; $rename; H; x; s/\n/ /p}" |
    objcopy --redefine-syms=/dev/stdin "$all"
  "$toolchain/bin/cc" -shared -o "$toolchain/lib/libfauxband-abseil.so" "$all" -lstdc++ -lm -lrt \
    -pthread -Wl,-soname,libfauxband-abseil.so,-z,defs,--gc-sections \
    -Wl,--version-script=<(echo '{ global: _Z*N4absl12for_fauxband*; _ZNK4absl12for_fauxband*;
      Absl*for_fauxband; local: *; };')
  rm "$all"
  for module in "$conda"/lib/pkgconfig/absl_*.pc; do
    describe_library "$(basename "$module" .pc)" 20220623 '' -lfauxband-abseil
  done
}

# For the tarball: glibc 2.28, and no libstdc++ but a hidden copy in each of our binaries.
make_portable() {
  local sources=/usr/src/googletest
  install_conda_packages gxx=12 sysroot_linux-64=2.28 libabseil-static=20220623 cli11=2.3 \
    nlohmann_json=3.11 rdma-core=53
  write_compiler x86_64-conda-linux-gnu-gcc
  ln -s "$("$toolchain/bin/cc" -print-file-name=libstdc++.a)" "$toolchain/lib"
  make_private_abseil
  describe_library libxxhash 0.8 -DXXH_INLINE_ALL ''
  # The conformance suite needs it, and conda-forge has it only as a shared library.
  cp -r "$sources"/google{test,mock}/include/* "$toolchain/include"
  (cd "$toolchain/lib" && "$toolchain/bin/cc" -std=c++20 -c -fPIC -I"$sources"/google{test,mock} \
    "$sources"/google*/src/*-all.cc && ar rcs libgmock.a ./*-all.o && rm ./*-all.o)
  describe_library gmock 1 '' -lgmock
  describe_library gmock_main 1 '' -lgmock
}

# Prints "portable" if the tarball is built with that toolchain, or "native" if with the system's.
tarball_kind() {
  local kind=${FAUXBAND_TARBALL:-portable}
  [[ $kind == @(portable|native) ]] || die "FAUXBAND_TARBALL must be portable or native, not: $kind"
  if ! command -v micromamba >/dev/null || [[ $(uname -m) != x86_64 ]]; then
    [[ ${FAUXBAND_TARBALL:-} != portable ]] || die "a portable tarball needs micromamba on x86-64"
    kind=native
  fi
  echo "$kind"
}

# use_toolchain NAME: makes it unless that is done, and has ci/bazel build with it from now on.
# Sets `toolchain` to its folder.
use_toolchain() {
  local make=make_${1//-/_} recipe
  # Bazel's cache knows a compiler only by its path, so that changes with the recipe.
  recipe=$(declare -f "$make" install_conda_packages write_compiler make_private_abseil | sha256sum)
  toolchain=$FAUXBAND_CACHE/toolchains/$1-${recipe:0:8}
  if [[ ! -e $toolchain/finished ]]; then
    command -v micromamba >/dev/null || die "the $1 toolchain comes from conda-forge, through micromamba"
    need_build_packages
    rm -rf "$FAUXBAND_CACHE/toolchains/$1"-????????
    mkdir -p "$toolchain"/{bin,include,lib/pkgconfig}
    "$make"
    touch "$toolchain/finished"
  fi
  export CC=$toolchain/bin/cc FAUXBAND_OUTPUT_BASE=$toolchain/output PKG_CONFIG_PATH=''
  export PKG_CONFIG_LIBDIR=$toolchain/lib/pkgconfig:$toolchain/conda/lib/pkgconfig
  PKG_CONFIG_LIBDIR+=:$toolchain/conda/share/pkgconfig
}
