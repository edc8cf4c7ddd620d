load("//bazel:cc.bzl", "faux_library", "faux_test")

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
        "timeouts.h",
    ],
    deps = [
        "//base:socket_address",
        "//base:status",
        "//emu/hca",
        "//emu/wire",
    ],
    alwayslink = True,
)

faux_test(
    name = "cm_test",
    deps = ["//emu/testing"],
)
