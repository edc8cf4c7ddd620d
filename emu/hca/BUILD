load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_hca"])

faux_library(
    name = "hca",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:guest_scope",
        "//base:mtu",
        "//base:newer_verbs",
        "//base:os",
        "//base:ring",
        "//base:status",
        "//base:time",
        "//base:use",
        "//base:verbs_names",
        "//emu/profile",
        "//emu/topology",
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
