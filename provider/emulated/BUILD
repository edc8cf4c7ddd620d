load("//bazel:cc.bzl", "faux_shared_library", "faux_test")
load("//bazel:prefix.bzl", "installed_files")

package(default_visibility = ["//:__subpackages__"])

faux_shared_library(
    name = "libdaplfaux.so.2",
    srcs = [
        "backend.cc",
        "connections.cc",
        "connections.h",
        "context.cc",
        "context.h",
        "resources.cc",
        "resources.h",
    ],
    # To find libfauxband.so.0 when another registry loads this by its path.
    linkopts = ["-Wl,--enable-new-dtags,-rpath,$$ORIGIN"],
    version_script = "//provider/core:exports.lds",
    deps = [
        "//base:keyed_queue",
        "//emu",
        "//provider/core",
        "//provider/transport",
        "//provider/transport:private_data",
        "//provider/transport:real_time",
        "@com_google_absl//absl/strings",
    ],
)

installed_files(
    name = "install",
    files = {":libdaplfaux.so.2": "lib/fauxband/"},
)

faux_test(
    name = "simulation_test",
    data = [":libdaplfaux.so.2"],
    deps = [
        "//include/fauxband:gtest",
        "//registry:libdat2",
    ],
)
