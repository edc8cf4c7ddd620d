"""System libraries under their upstream labels, so that a source build can be swapped in."""

load(":pkg_config.bzl", "pkg_config_repository")

_ABSEIL = [
    "algorithm:container",
    "base:core_headers",
    "cleanup:cleanup",
    "container:btree",
    "container:flat_hash_map",
    "container:flat_hash_set",
    "container:inlined_vector",
    "container:node_hash_set",
    "functional:function_ref",
    "hash:hash",
    "status:status",
    "status:statusor",
    "strings:cord",
    "strings:str_format",
    "strings:strings",
    "time:time",
]

def _abseil_module(label):
    name = label.split(":")[1]
    return "absl_algorithm_container" if name == "container" else "absl_" + name

# buildifier: disable=unnamed-macro
def system_libraries():
    """Declares one repository for each library."""
    pkg_config_repository(
        name = "com_google_absl",
        # Here, because every build needs Abseil.
        check = Label("//bazel:check_toolchain.sh"),
        targets = {"absl/" + label: [_abseil_module(label)] for label in _ABSEIL},
    )
    pkg_config_repository(
        name = "com_google_googletest",
        targets = {":gtest": ["gmock"], ":gtest_main": ["gmock_main"]},
    )
    pkg_config_repository(name = "cli11", targets = {":cli11": ["CLI11"]})
    pkg_config_repository(name = "elfutils", targets = {":dw": ["libdw"]})
    pkg_config_repository(name = "nlohmann_json", targets = {":json": ["nlohmann_json"]})
    pkg_config_repository(name = "tomlplusplus", targets = {":tomlplusplus": ["tomlplusplus"]})
    pkg_config_repository(name = "xxhash", targets = {":xxhash": ["libxxhash"]})
    pkg_config_repository(name = "zlib", targets = {":zlib": ["zlib"]})
    pkg_config_repository(
        name = "rdma_core",
        targets = {":ibverbs": ["libibverbs"], ":rdmacm": ["librdmacm"]},
    )
