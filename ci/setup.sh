# shellcheck shell=bash
# Sourced by the other scripts: finds the checkout, and installs what is missing.

FAUXBAND_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
FAUXBAND_CACHE=${FAUXBAND_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fauxband}
export FAUXBAND_ROOT FAUXBAND_CACHE

say() { printf 'fauxband: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 2
}

source_version() { sed -n 's/.* kVersion = "\(.*\)";$/\1/p' "$FAUXBAND_ROOT/cli/commands.h"; }

# Runs a command as root, through sudo if need be.
as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    command -v sudo >/dev/null || die "this needs root, and there is no sudo: $*"
    sudo "$@"
  fi
}

# Prints the installed packages and the names that they provide, such as libelf1 for libelf1t64.
installed_packages() {
  dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides}\n' |
    sed -n 's/ ([^)]*)//g; s/^installed //p' | tr -s ', ' '\n'
}

# Whether this release of Debian or Ubuntu has the package, going by apt's present lists.
apt_offers() { apt-get install --simulate -qq "$1" &>/dev/null; }

# Installs those of the named Debian packages that are missing.
need_packages() {
  local package installed missing=()
  command -v dpkg-query >/dev/null || {
    say "this is not a Debian system; assuming that it has the equivalents of: $*"
    return
  }
  installed=$(installed_packages)
  for package; do
    grep -qxF -- "$package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || command -v sudo >/dev/null ||
    die "packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}"
  say "installing with apt: ${missing[*]}"
  as_root apt-get update -qq >&2 || say "apt-get update failed; trying the lists at hand"
  # rdma-core ships its tests as documentation, which slim images leave out.
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o 'Dpkg::Options::=--path-include=/usr/share/doc/rdma-core*' "${missing[@]}" >&2 ||
    die "apt could not install: ${missing[*]}"
}

# As need_packages, for those that this release has. Its lists must be there.
need_offered_packages() {
  local package offered=()
  for package; do
    if apt_offers "$package"; then offered+=("$package"); fi
  done
  need_packages "${offered[@]}"
}

# Unpacks the named packages into ./root.
unpack_packages() {
  local archive
  say "downloading with apt, not installing: $*"
  apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$@" >&2 || return
  for archive in ./*.deb; do
    dpkg-deb -x "$archive" root && rm "$archive" || return
  done
}

# Unpacks a package into $FAUXBAND_CACHE/NAME, unless done. Installing it would start its server.
need_unpacked_package() (
  [[ ! -d $FAUXBAND_CACHE/$1 ]] && command -v dpkg-query >/dev/null || return 0
  mkdir -p "$FAUXBAND_CACHE"
  draft=$(mktemp -d "$FAUXBAND_CACHE/$1.XXXXXX")
  trap 'rm -rf "$draft"' EXIT
  cd "$draft" || exit
  unpack_packages "$1" || { as_root apt-get update -qq >&2 && unpack_packages "$1"; } ||
    die "apt could not download $1"
  mv root "$FAUXBAND_CACHE/$1"
)

# Prints the address of the archive with this label that this machine's apt uses, if there is one.
own_archive() {
  # shellcheck disable=SC2016 # These are apt's variables.
  apt-get indextargets --format '$(REPO_URI)' 'Created-By: Packages' "Label: $1" | sed -n 1p
}

# unpack_from_release RELEASE FOLDER PACKAGE...: unpacks packages of another release of Debian.
unpack_from_release() (
  need_packages debian-archive-keyring
  mirror=$(own_archive Debian) draft=$(mktemp -d)
  trap 'rm -rf "$draft"' EXIT
  cd "$draft" && mkdir -p lists/partial || exit
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
    "${mirror:-http://deb.debian.org/debian} $1 main" >sources.list
  printf '%s "%s";\n' Dir::Etc::SourceList "$PWD/sources.list" Dir::Etc::SourceParts /dev/null \
    Dir::State::Lists "$PWD/lists" Dir::State::Status /dev/null Dir::Cache "$PWD" \
    APT::Sandbox::User "$(id -un)" >apt.conf
  export APT_CONFIG=$PWD/apt.conf
  { apt-get update -qq >&2 && unpack_packages "${@:3}"; } ||
    die "apt could not download from $1: ${*:3}"
  mv root "$2"
)

# need_conda_tool NAME SPEC...: puts conda-forge packages in $FAUXBAND_CACHE/NAME, unless done.
need_conda_tool() {
  local place=$FAUXBAND_CACHE/$1
  [[ ! -x $place/bin/$1 ]] || return 0
  command -v micromamba >/dev/null || return 1
  say "installing ${*:2} from conda-forge in $place"
  micromamba create -y -q -p "$place" -c conda-forge "${@:2}" >&2
}

need_build_packages() {
  need_packages g++ pkg-config
  # Already now: a release that is too old lacks some of the libraries, and apt would not say why.
  "$FAUXBAND_ROOT/bazel/check_toolchain.sh" || exit
  need_packages lld libabsl-dev libgtest-dev libgmock-dev libcli11-dev libtomlplusplus-dev \
    nlohmann-json3-dev libibverbs-dev librdmacm-dev zlib1g-dev libdw-dev libxxhash-dev valgrind
  "$FAUXBAND_ROOT/bazel/check_toolchain.sh" || exit
}

# Earlier versions cannot read the ranges of g++'s library, and may be a release's default.
usable_clangs() { sed -n 's/^libclang-rt-\([0-9]*\)-dev\b.*/\1/p' | sort -n | awk '$1 >= 16'; }

# Prints $CLANG, or else a clang++ with the sanitizers and libFuzzer, which it installs if need be.
find_clang() {
  [[ -z ${CLANG:-} ]] || { echo "$CLANG" && return; }
  local version
  version=$(installed_packages | usable_clangs | tail -n 1)
  if [[ -z $version ]]; then
    as_root apt-get update -qq >&2 || say "apt-get update failed; trying the lists at hand"
    version=$(apt-cache search --names-only '^libclang-rt-' | usable_clangs | tail -n 1)
  fi
  [[ -n $version ]] || die "apt offers no clang 16 or later; set CLANG to one that has libFuzzer"
  need_packages "clang-$version" "libclang-rt-$version-dev" "llvm-$version"
  echo "clang++-$version"
}

major_version() { "$1" --version 2>/dev/null | sed -n 's/^bazel \([0-9]*\).*/\1/p'; }

# Sets `bazel` to a command line, and `bazel_version` to its major version. Takes the first of:
# $BAZEL; a Bazel 4 to 7 on the PATH; 7.7.1 from conda-forge; the distribution's.
# shellcheck disable=SC2034 # For the caller.
need_bazel() {
  local wanted=7.7.1 conda=$FAUXBAND_CACHE/bazel install_base
  # Outside the checkout Bazelisk would take the newest, which has no WORKSPACE.
  if command -v bazelisk >/dev/null; then export USE_BAZEL_VERSION=${USE_BAZEL_VERSION:-$wanted}; fi
  if [[ -n ${BAZEL:-} ]]; then
    command -v "$BAZEL" >/dev/null || die "BAZEL names no program: $BAZEL"
    bazel=("$BAZEL")
  elif [[ ! -x $conda/bin/bazel && $(major_version bazel) == [4-7] ]]; then
    bazel=(bazel)
  elif need_conda_tool bazel "bazel=$wanted"; then
    # The package's own wrapper splits quoted arguments and picks the wrong JDK.
    install_base=("$conda"/share/bazel/install/*/)
    bazel=("$conda/bin/bazel-real" "--server_javabase=$conda/lib/jvm"
      "--install_base=${install_base[0]%/}")
    bazel_version=${wanted%%.*}
    return
  else
    need_packages bazel-bootstrap
    bazel=("$(compgen -G '/usr/bin/bazel-[0-9]' || echo bazel)")
  fi
  bazel_version=$(($(major_version "${bazel[0]}") + 0))
}
