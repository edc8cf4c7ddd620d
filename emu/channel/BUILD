load("//bazel:cc.bzl", "faux_library")

faux_library(
    name = "channel",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//emu:__pkg__"],
    deps = [
        "//base:status",
        "//base:time",
        "//emu:emulator",
        "//emu/fabric",
        "//emu/hca",
    ],
    alwayslink = True,
)
