#!/usr/bin/env bash
# in_overlay.sh STAGE BAZEL_FOLDER HIDDEN...: the part of ci/test-package that runs as root, in mount
# and PID namespaces of its own. What it changes in the system goes when it ends.
set -euo pipefail
stage=$1 bazel_folder=$2
cd "$stage"

die() { echo "fauxband: $*" >&2 && exit 1; }

overlay() {
  mkdir -p "layers$1"/{upper,work}
  mount -t overlay -o "lowerdir=$1,upperdir=$stage/layers$1/upper,workdir=$stage/layers$1/work" \
    overlay "$1"
}

# as_user "PREFIX" "CHECK..." [NAME=VALUE...]
as_user() {
  setpriv --reuid=nobody --regid=nogroup --clear-groups \
    env -i PATH=/usr/local/bin:/usr/bin HOME="$stage/home" USER=nobody "${@:3}" \
    "$stage/tests/as_user.sh" "$stage" "$1" "$2"
}

system_libraries() { ldconfig && ldconfig -p; }

(($$ == 1)) || die "only ci/test-package may run this"
mkdir layers bazel
install -d -o nobody home
mount -t tmpfs tmpfs layers
for folder in /etc /usr /var/cache /var/lib /var/log; do overlay "$folder"; done
[[ ! -d $bazel_folder ]] || mount --bind "$bazel_folder" bazel
for folder in "${@:3}"; do [[ ! -d $folder ]] || mount -t tmpfs tmpfs "$folder"; done

as_user "$stage/from a clone" "command" PATH="$stage/from a clone/bin:/usr/bin"

before=$(system_libraries)
# Slim images would leave out the manual and the examples.
dpkg --path-include='*' --no-triggers --install ./*.deb >/dev/null
[[ $(system_libraries) == "$before" ]] || die "the .deb changes which libraries programs get"
[[ -z $(dpkg --verify fauxband) ]] || die "the .deb's files do not match its checksums"
depends=$(dpkg-query -W -f '${Depends}' fauxband)
[[ $depends == *libabsl*libibverbs*librdmacm*zlib1g* && $depends != *libdapl* ]] ||
  die "the .deb has the wrong dependencies: $depends"
as_user /usr "command manual completion libraries examples"
dpkg --no-triggers --purge fauxband >/dev/null

# What follows must bring these along.
rm /usr/lib/*/libabsl_* /usr/lib/*/libtomlplusplus*
rm -rf /usr/include/dat2
ldconfig
mkdir unpacked
tar -C unpacked -xf ./*.tar.gz
mv unpacked/* "moved to here"
prefix="$stage/moved to here"
[[ ! -e $prefix/lib/fauxband/bundled/libz.so.1 ]] || die "the tarball shadows the system's zlib"
as_user "$prefix" "command notices libraries examples" PATH="$prefix/bin:/usr/bin" \
  PKG_CONFIG_PATH="$prefix/lib/pkgconfig"

# That root has nothing but glibc 2.28, libgcc_s and zlib.
if [[ -d oldest ]]; then
  mkdir oldest/{dev,proc,fauxband} && install -d -m 1777 oldest/tmp
  mount --rbind /dev oldest/dev && mount -t proc proc oldest/proc && mount --bind "$prefix" oldest/fauxband
  # The second has every library preloaded.
  for command in conform "run --check -- fauxband doctor"; do
    # shellcheck disable=SC2086 # They are words.
    chroot --userspec=65534:65534 oldest /fauxband/bin/fauxband $command >oldest.log ||
      die "on glibc 2.28, fauxband $command: $(tail oldest.log)"
  done
fi

mapfile -t job <job.env
as_user "$(sed -n 's/^prefix=//p' job.output)" "libraries" PATH="$(<job.path):/usr/bin" "${job[@]}"
