#!/usr/bin/env bash
# The steps of action.yml.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../ci/setup.sh"

# A tag has a release, whose tarball runs on any runner. A branch or a commit has none.
download_release() {
  local tarball url
  tarball=$RUNNER_TEMP/fauxband-$(source_version)-linux-$(uname -m).tar.gz
  [[ ${ACTION_REPOSITORY:-} && ${ACTION_REF:-} ]] || return
  url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$ACTION_REF/${tarball##*/}
  curl --fail --silent --show-error --location --retry 3 --max-time 300 --output "$tarball" "$url" &&
    echo "tarball=$tarball" >>"$GITHUB_OUTPUT" && return
  say "nothing came from $url, so this revision is built"
  return 1
}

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
  # For jobs that build on the system's DAT.
  need_offered_packages libdapl-dev
  mkdir -p "$prefix"
  tar -C "$prefix" --strip-components=1 -xzf - <"$tarball"
  "$prefix/bin/fauxband" --version
  echo "prefix=$prefix" >>"$GITHUB_OUTPUT"
  # CMake finds packages beside the folders of the PATH.
  echo "$prefix/bin" >>"$GITHUB_PATH"
  echo "PKG_CONFIG_PATH=$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}" >>"$GITHUB_ENV"
}

case ${1:-} in
  find) download_release || cache_key ;;
  install) set_up ;;
  *) die "usage: github_action.sh find|install" ;;
esac
