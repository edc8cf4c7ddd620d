load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//emu:above_topology"])

faux_library(
    name = "dma",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:futex_lock",
        "//base:guest_scope",
        "//base:mappings",
        "//base:mutex",
        "//base:status",
        "//emu/wire",
    ],
    alwayslink = True,
)
