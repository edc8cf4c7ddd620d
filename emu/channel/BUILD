load("//bazel:cc.bzl", "faux_library", "faux_test")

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
        "//emu/hca",
    ],
    alwayslink = True,
)

faux_test(
    name = "channel_test",
    srcs = glob(["*_test.cc"]),
    deps = ["//emu/testing"],
)
