load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//emu:__subpackages__"])

faux_library(
    name = "packet_filter",
    srcs = ["packet_filter.cc"],
    hdrs = ["packet_filter.h"],
    deps = [
        "//base:time",
        "//emu/wire",
    ],
    alwayslink = True,
)
