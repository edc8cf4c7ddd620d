load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//emu:above_topology"])

faux_library(
    name = "dma",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:mappings",
        "//base:status",
        "//emu/wire",
    ],
    alwayslink = True,
)
