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

# Installs those of the named Debian packages that are missing.
need_packages() {
  local package missing=() as_root=()
  command -v dpkg-query >/dev/null || {
    say "this is not a Debian system; assuming that it has the equivalents of: $*"
    return
  }
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ ^installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      die "packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing with apt: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2 || say "apt-get update failed; trying the lists at hand"
  # rdma-core ships its tests as documentation, which slim images leave out.
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o 'Dpkg::Options::=--path-include=/usr/share/doc/rdma-core*' "${missing[@]}" >&2 ||
    die "apt could not install: ${missing[*]}"
}

# need_conda_tool NAME SPEC...: puts conda-forge packages in $FAUXBAND_CACHE/NAME, unless done.
need_conda_tool() {
  local place=$FAUXBAND_CACHE/$1
  [[ ! -x $place/bin/$1 ]] || return 0
  command -v micromamba >/dev/null || return 1
  say "installing ${*:2} from conda-forge in $place"
  micromamba create -y -q -p "$place" -c conda-forge "${@:2}" >&2
}

need_build_packages() {
  need_packages g++ pkg-config libabsl-dev libgtest-dev libgmock-dev libcli11-dev \
    libtomlplusplus-dev nlohmann-json3-dev libdapl-dev libibverbs-dev librdmacm-dev
}
