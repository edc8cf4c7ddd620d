# shellcheck shell=bash
# Sourced by the tests of MODULE.bazel, which have no network.

# add_module NAME VERSION SOURCES [LINE OF MODULE.bazel...]
add_module() {
  local entry=$registry/modules/$1/$2 sources=$registry/sources/$1-$2
  mkdir -p "$entry" "$sources"
  [[ ! -d $3 ]] || cp -r "$3/." "$sources"
  printf '%s\n' "module(name = '$1', version = '$2')" "${@:4}" |
    tee "$sources/MODULE.bazel" >"$entry/MODULE.bazel"
  echo "{\"type\": \"local_path\", \"path\": \"$sources\"}" >"$entry/source.json"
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
        add_module "$name" "$version" "$3/platforms" \
          "use_repo(use_extension('//host:extension.bzl', 'host_platform'), 'host_platform')"
        ;;
      *) add_module "$name" "$version" "$2/$name" ;;
    esac
  done
  echo '{}' >"$registry/bazel_registry.json"
  # shellcheck disable=SC2034 # For the caller.
  module_options=(--enable_bzlmod --noenable_workspace "--registry=file://$registry"
    --lockfile_mode=off "--override_repository=bazel_tools~${coverage}_extension~$coverage=$2/$coverage")
}
