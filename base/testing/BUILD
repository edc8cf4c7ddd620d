load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//:__subpackages__"])

# Apart from the rest, for the verbs tests, which go to other machines without Abseil.
faux_library(
    name = "eventually",
    testonly = True,
    hdrs = ["eventually.h"],
)

faux_library(
    name = "testing",
    testonly = True,
    hdrs = [
        "reference_dat.h",
        "status_matchers.h",
        "stderr.h",
    ],
    deps = [
        ":eventually",
        "//base:status",
        "@com_google_googletest//:gtest",
    ],
)
