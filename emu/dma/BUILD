load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_topology"])

faux_library(
    name = "dma",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:futex_lock",
        "//base:guest_scope",
        "//base:mappings",
        "//base:mutex",
        "//base:os",
        "//base:status",
        "//base:time",
        "//emu/wire",
    ],
    alwayslink = True,
)

faux_test(
    name = "bulk_copier_test",
    deps = [":dma"],
)
