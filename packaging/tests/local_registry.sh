# shellcheck shell=bash
# Sourced by the tests of MODULE.bazel, which have no network.

# register_module REGISTRY NAME VERSION FOLDER
register_module() {
  install -D -m 644 -t "$1/modules/$2/$3" "$4/MODULE.bazel"
  echo "{\"type\": \"local_path\", \"path\": \"$4\"}" >"$1/modules/$2/$3/source.json"
}

# add_stub NAME VERSION SOURCES [LINE OF MODULE.bazel...]
add_stub() {
  local sources=$registry/sources/$1-$2
  mkdir -p "$sources"
  [[ ! -d $3 ]] || cp -r "$3/." "$sources"
  printf '%s\n' "module(name = '$1', version = '$2')" "${@:4}" >"$sources/MODULE.bazel"
  register_module "$registry" "$1" "$2" "$sources"
}

# make_registry FOLDER STUBS INSTALL_BASE MODULE_FILE: makes a registry with a stub of each module that
# Bazel or that file asks for, and sets `module_options` to what Bazel needs to use it.
make_registry() {
  local registry=$1 name version coverage=remote_coverage_tools
  {
    sed -n 's/^bazel_dep(name = "\([^"]*\)", version = "\([^"]*\)".*/\1 \2/p' \
      "$3/embedded_tools/MODULE.bazel" "$4"
    # For a module that Bazel generates.
    echo platforms 0.0.7
  } | while read -r name version; do
    case $name in
      platforms)
        add_stub "$name" "$version" "$3/platforms" \
          "use_repo(use_extension('//host:extension.bzl', 'host_platform'), 'host_platform')"
        ;;
      *) add_stub "$name" "$version" "$2/$name" ;;
    esac
  done
  echo '{}' >"$registry/bazel_registry.json"
  # shellcheck disable=SC2034 # For the caller.
  module_options=(--enable_bzlmod --noenable_workspace "--registry=file://$registry"
    --lockfile_mode=off "--override_repository=bazel_tools~${coverage}_extension~$coverage=$2/$coverage")
}
