load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//emu:__subpackages__"])

faux_library(
    name = "wire",
    srcs = [
        "frame.cc",
        "numbers.cc",
        "timer.cc",
    ],
    hdrs = [
        "frame.h",
        "host.h",
        "numbers.h",
        "timer.h",
    ],
    deps = [
        "//base:mtu",
        "//base:socket_address",
        "//base:status",
        "//base:time",
    ],
    alwayslink = True,
)
