load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_cm"])

faux_library(
    name = "cm",
    srcs = [
        "connection.cc",
        "manager.cc",
    ],
    hdrs = [
        "connection.h",
        "manager.h",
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
