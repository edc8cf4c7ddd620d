load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = [
    "//dropin/sysfs:__pkg__",
    "//emu:__subpackages__",
])

faux_library(
    name = "hca",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:mtu",
        "//base:no_cancel",
        "//base:ring",
        "//base:status",
        "//base:time",
        "//base:use",
        "//base:verbs_names",
        "//emu/profile",
        "//emu/wire",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)

faux_test(
    name = "hca_test",
    srcs = glob(["*_test.cc"]),
    deps = ["//emu/testing"],
)
