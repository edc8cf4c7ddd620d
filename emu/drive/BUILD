load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_drive"])

faux_library(
    name = "drive",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:futex_lock",
        "//base:guest_scope",
        "//base:hints",
        "//base:mutex",
        "//base:os",
        "//base:status",
        "//base:time",
        "//base:waiting",
        "//emu/cm",
        "//emu/faults",
        "//emu/hca",
        "//emu/link",
        "//emu/wire",
        "@com_google_absl//absl/functional:function_ref",
    ],
    alwayslink = True,
)

faux_test(
    name = "drive_test",
    srcs = glob(["*_test.cc"]),
    tags = ["threaded"],
    deps = ["//emu/testing"],
)
