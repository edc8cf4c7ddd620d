load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_topology"])

faux_library(
    name = "topology",
    srcs = [
        "remote_ports.cc",
        "topology.cc",
        "wire_spec.cc",
    ],
    hdrs = [
        "addresses.h",
        "remote_ports.h",
        "topology.h",
        "wire_spec.h",
    ],
    deps = [
        "//base:mutex",
        "//base:os",
        "//base:socket_address",
        "//base:spelling",
        "//base:split_mix",
        "//base:status",
        "//emu/profile",
        "//emu/wire",
        "@com_google_absl//absl/container:flat_hash_map",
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

faux_test(
    name = "wire_spec_test",
    deps = [
        ":topology",
        "//base/testing",
    ],
)
