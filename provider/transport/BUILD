load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//provider:__subpackages__"])

faux_library(
    name = "transport",
    hdrs = [
        "connection.h",
        "device.h",
        "resources.h",
        "waiting.h",
    ],
    deps = [
        "//base:socket_address",
        "//base:status",
        "//base:time",
        "//base:waiting",
    ],
)

faux_library(
    name = "real_time",
    srcs = ["real_time.cc"],
    hdrs = ["real_time.h"],
    deps = [
        ":transport",
        "//base:os",
    ],
)
