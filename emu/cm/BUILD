load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_cm"])

faux_library(
    name = "cm",
    srcs = [
        "connection.cc",
        "connection_iwarp.cc",
        "connection_wire.cc",
        "manager.cc",
        "ports.cc",
    ],
    hdrs = [
        "connection.h",
        "manager.h",
        "ports.h",
    ],
    deps = [
        "//base:socket_address",
        "//base:split_mix",
        "//base:status",
        "//emu/hca",
        "//emu/wire",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)

faux_test(
    name = "cm_test",
    deps = ["//emu/testing"],
)
