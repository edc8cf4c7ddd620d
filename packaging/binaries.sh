# shellcheck shell=bash
# Sourced by ci/package: what both packages do to an installed tree's programs and libraries.

# Prints the ELF files under a folder.
binaries_in() {
  local file
  find "$1" -type f \( -perm -u+x -o -name '*.so*' \) | sort | while read -r file; do
    if cmp -s -n 4 "$file" <(printf '\177ELF'); then echo "$file"; fi
  done
}

# set_search_path FILE FOLDER...: FILE is to look there for its libraries, wherever the tree is moved.
# This replaces the paths into Bazel's output, and keeps the kind: RPATH outranks LD_LIBRARY_PATH.
set_search_path() {
  local folder path='' kind=()
  [[ $(readelf -d "$1") != *'(RPATH)'* ]] || kind=(--force-rpath)
  for folder in "${@:2}"; do
    path+=:\$ORIGIN/$(realpath -m --relative-to="$(dirname "$1")" "$folder")
  done
  patchelf "${kind[@]}" --set-rpath "$(sed 's|^:||; s|/\.\(:\|$\)|\1|' <<<"$path")" "$1"
}

# finish_binaries PREFIX [FOLDER]: strips them, and lets them find their libraries, also in FOLDER.
finish_binaries() {
  local file
  binaries_in "$1" | while read -r file; do
    strip --strip-unneeded --remove-section=.comment "$file"
    if [[ $file == "$1"/lib/fauxband/verbs/* ]]; then
      # These need only libc.
      patchelf --remove-rpath "$file"
    else
      set_search_path "$file" "$1/lib/fauxband" "${@:2}"
    fi
  done
}

# add_notices PREFIX PACKAGE...: copies the copyright files of those Debian packages.
add_notices() {
  local notices=$1/share/doc/fauxband/notices package
  mkdir -p "$notices"
  for package in "${@:2}"; do
    install -m 644 "/usr/share/doc/$package/copyright" "$notices/$package.txt" ||
      die "$package is installed without its copyright file, which must go with its code"
  done
}

# add_conda_notices PREFIX ENVIRONMENT PACKAGE...: the same for packages of conda-forge.
add_conda_notices() {
  local notices=$1/share/doc/fauxband/notices package unpacked
  mkdir -p "$notices"
  for package in "${@:3}"; do
    unpacked=$(jq -r --arg name "$package" 'select(.name == $name).extracted_package_dir' \
      "$2"/conda-meta/"$package"-*.json)
    [[ -d $unpacked/info/licenses ]] ||
      die "micromamba's cache lacks the licence of $package, which must go with its code; remove ${2%/*}"
    find "$unpacked/info/licenses" -type f -print0 | sort -z | xargs -0 cat >"$notices/$package.txt"
  done
}
