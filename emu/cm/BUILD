load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//emu:__subpackages__"])

faux_library(
    name = "cm",
    srcs = [
        "connection.cc",
        "manager.cc",
    ],
    hdrs = [
        "connection.h",
        "manager.h",
        "message.h",
    ],
    deps = [
        "//base:socket_address",
        "//base:status",
        "//emu/hca",
        "//emu/wire",
    ],
    alwayslink = True,
)
