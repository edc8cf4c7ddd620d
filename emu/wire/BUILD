load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_wire"])

faux_library(
    name = "wire",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:intrusive_list",
        "//base:mtu",
        "//base:socket_address",
        "//base:status",
        "//base:time",
        "@com_google_absl//absl/strings",
        "@zlib",
    ],
    alwayslink = True,
)

faux_test(
    name = "roce_test",
    deps = [
        ":wire",
        "@com_google_absl//absl/strings",
    ],
)
