load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//emu:__subpackages__"])

faux_library(
    name = "hca",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:ring",
        "//base:status",
        "//base:use",
        "//emu/profile",
        "//emu/wire",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)
