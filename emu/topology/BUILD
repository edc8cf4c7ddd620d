load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_topology"])

faux_library(
    name = "topology",
    srcs = ["topology.cc"],
    hdrs = [
        "addresses.h",
        "topology.h",
    ],
    deps = [
        "//base:socket_address",
        "//base:spelling",
        "//base:status",
        "//emu/profile",
        "//emu/wire",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)

faux_library(
    name = "load",
    srcs = ["load.cc"],
    hdrs = ["load.h"],
    deps = [
        ":topology",
        "//base:os",
        "//base:spelling",
        "//emu/profile:load",
        "@com_google_absl//absl/strings",
        "@tomlplusplus",
    ],
)

faux_test(
    name = "load_test",
    deps = [
        ":load",
        "//base/testing",
    ],
)
