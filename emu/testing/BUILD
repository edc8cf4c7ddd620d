load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//emu:__subpackages__"])

# Tests use the shared library, as every other program does.
faux_library(
    name = "testing",
    testonly = True,
    srcs = [
        "child.cc",
        "cm_side.cc",
        "fixture.cc",
    ],
    hdrs = [
        "child.h",
        "cm_side.h",
        "fixture.h",
    ],
    deps = [
        "//base:completion_status",
        "//base:os",
        "//base:status_matchers",
        "//emu",
        "@com_google_googletest//:gtest",
    ],
)
