load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//:__subpackages__"])

faux_library(
    name = "testing",
    testonly = True,
    hdrs = glob(["*.h"]),
    deps = [
        "//base:status",
        "@com_google_googletest//:gtest",
    ],
)
