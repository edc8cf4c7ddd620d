load("//bazel:cc.bzl", "faux_library", "faux_test")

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
    name = "private_data",
    srcs = ["private_data.cc"],
    hdrs = ["private_data.h"],
    deps = [":transport"],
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

faux_test(
    name = "private_data_test",
    deps = [":private_data"],
)
