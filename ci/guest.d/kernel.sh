# shellcheck shell=bash
# Sourced by ci/guest: unpacks a Debian kernel, which is never installed, and picks its modules.

# Older kernels' rxe does not send the last-WQE event.
readonly KERNEL_SERIES=6.12

# The packages named like $2 that the package $1 depends on.
dependencies_of() {
  apt-cache depends "$1" 2>/dev/null | sed -n "s/^ *Depends: \($2.*\)/\1/p"
}

# The series is an extra in Debian 12, and the default in Debian 13.
kernel_release() {
  local package
  for package in "linux-image-$KERNEL_SERIES-amd64" linux-image-amd64; do
    dependencies_of "$package" "linux-image-$KERNEL_SERIES\."
  done | sed -n '1s/^linux-image-//p'
}

refresh_package_lists() {
  as_root apt-get update -qq >&2 || say "apt-get update failed; trying the lists at hand"
}

unpack_kernel() {
  local release
  release=$(kernel_release)
  [[ -n $release ]] && unpack_packages "linux-image-$release"
}

# Debian does not ship siw.ko, so it is built from the kernel's source. $1 is the release.
build_siw() {
  local headers=$PWD/root/usr/src/linux-headers-$1 packages
  local source=linux-source-$KERNEL_SERIES/drivers/infiniband/sw/siw
  mapfile -t packages < <(dependencies_of "linux-headers-$1" 'linux-\(headers\|kbuild\)-')
  unpack_packages "linux-source-$KERNEL_SERIES" "linux-headers-$1" "${packages[@]}" ||
    die "apt could not download the source and headers of Linux $1"
  # shellcheck disable=SC2046 # The compiler that built the kernel, and a library for its tools.
  need_packages make libelf1 $(dependencies_of "linux-headers-$1" 'gcc-')
  say "building siw.ko"
  tar -xf "root/usr/src/linux-source-$KERNEL_SERIES.tar.xz" "$source"
  sed -i "s|/usr/src/|$PWD/root/usr/src/|g" "$headers/Makefile"
  make -s -j "$(nproc)" -C "$headers" M="$PWD/$source" CONFIG_RDMA_SIW=m \
    CONFIG_DEBUG_INFO_BTF_MODULES= modules >&2
  cp "$source/siw.ko" "root/lib/modules/$1/kernel/"
}

# Makes ./kernel/vmlinuz, and ./kernel/modules with names that sort in the order of loading.
prepare_kernel() {
  local driver=$1 release module count=100
  # With ib_uverbs before rdma_ucm, as hardware drivers load it, programs hear of a device's removal.
  local wanted=(virtio_pci virtio_console 9pnet_virtio 9p overlay dummy veth ib_uverbs rdma_ucm)
  unpack_kernel || { refresh_package_lists && unpack_kernel; } ||
    die "apt could not download Debian's Linux $KERNEL_SERIES, which is in Debian 13 and in" \
      "Debian 12's security archive; on another system, use a container of one of those"
  release=$(kernel_release)
  [[ -d root/lib/modules ]] || ln -s ../usr/lib/modules root/lib/modules
  # Each driver asks for its checksum by name at run time, so modprobe does not know of it.
  if [[ $driver == siw ]]; then
    build_siw "$release"
    wanted+=(crc32c_generic siw)
  else
    wanted+=(crc32_generic rdma_rxe)
  fi
  mkdir -p kernel/modules
  cp "root/boot/vmlinuz-$release" kernel/vmlinuz
  /sbin/depmod -b root "$release"
  /sbin/modprobe -C /dev/null -d root -S "$release" --show-depends -a "${wanted[@]}" >order
  while read -r module; do
    count=$((count + 1))
    xz -dcf "$module" >"kernel/modules/$count-$(basename "$module" .xz)"
  done < <(awk '$1 == "insmod" && !seen[$2]++ { print $2 }' order)
}

# need_kernel DRIVER FOLDER: fills FOLDER, unless an earlier run has.
need_kernel() {
  [[ ! -d $2 ]] || return 0
  need_packages kmod xz-utils
  mkdir -p "$(dirname "$2")"
  (
    flock 9
    [[ ! -d $2 ]] || exit 0
    target=$(realpath "$2")
    # Not in the cache, whose path may have characters that the kernel's makefiles cannot take.
    unpacked=$(mktemp -d /tmp/fauxband-kernel.XXXXXX)
    trap 'rm -rf "$unpacked" "$target.new"' EXIT
    cd "$unpacked" || exit
    prepare_kernel "$1"
    mv -T kernel "$target.new"
    mv -T "$target.new" "$target"
  ) 9>"$2.lock"
}
