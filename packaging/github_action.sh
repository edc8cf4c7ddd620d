#!/usr/bin/env bash
# The steps of action.yml.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../ci/setup.sh"

# A build serves one revision on one system. An action's checkout has no history to name it by.
cache_key() {
  local digest
  digest=$(cd "$FAUXBAND_ROOT" && find . /etc/os-release -name .git -prune -o -xtype f -print0 |
    LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
  echo "key=fauxband-$(uname -m)-${digest%% *}" >>"$GITHUB_OUTPUT"
}

set_up() {
  local cached=$RUNNER_TEMP/fauxband-tarball prefix=$RUNNER_TEMP/fauxband tarball=${TARBALL:-}
  [[ -n $tarball ]] || tarball=$(find "$cached" -name '*.tar.gz' 2>/dev/null | grep .) ||
    tarball=$("$FAUXBAND_ROOT/ci/package" --output "$cached" tarball)
  [[ -f $tarball ]] || die "no such tarball: $tarball"
  # A build installs these, and a job must be the same when the cache spares it the build.
  need_packages libibverbs-dev librdmacm-dev pkg-config
  if apt_offers libdapl-dev; then need_packages libdapl-dev; fi
  mkdir -p "$prefix"
  tar -C "$prefix" --strip-components=1 -xzf - <"$tarball"
  "$prefix/bin/fauxband" --version
  echo "prefix=$prefix" >>"$GITHUB_OUTPUT"
  # CMake finds packages beside the folders of the PATH.
  echo "$prefix/bin" >>"$GITHUB_PATH"
  echo "PKG_CONFIG_PATH=$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}" >>"$GITHUB_ENV"
}

case ${1:-} in
  key) cache_key ;;
  install) set_up ;;
  *) die "usage: github_action.sh key|install" ;;
esac
