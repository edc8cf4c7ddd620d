load("//bazel:cc.bzl", "faux_library")

faux_library(
    name = "sysfs",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//emu:above_faults"],
    deps = [
        "//base:os",
        "//base:status",
        "//emu/hca",
        "//emu/topology",
        "@com_google_absl//absl/strings",
    ],
)
