load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:__subpackages__"])

faux_library(
    name = "fabric",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:os",
        "//base:socket_address",
        "//base:status",
        "//base:time",
        "//emu/cm",
        "//emu/faults:packet_filter",
        "//emu/hca",
        "//emu/profile:settings",
        "//emu/wire",
    ],
    alwayslink = True,
)

faux_test(
    name = "real_time_test",
    tags = ["threaded"],
    deps = ["//emu/testing"],
)
