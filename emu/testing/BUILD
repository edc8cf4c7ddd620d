load("//bazel:cc.bzl", "faux_library")

package(default_visibility = ["//emu:__subpackages__"])

faux_library(
    name = "child",
    testonly = True,
    srcs = ["child.cc"],
    hdrs = ["child.h"],
    visibility = [
        "//emu:__subpackages__",
        "//tests/stress:__pkg__",
    ],
    deps = [
        "//base:os",
        "@com_google_googletest//:gtest",
    ],
)

# Tests use the shared library, as every other program does.
faux_library(
    name = "testing",
    testonly = True,
    srcs = [
        "cm_side.cc",
        "fixture.cc",
    ],
    hdrs = [
        "cluster.h",
        "cm_side.h",
        "fixture.h",
        "party.h",
    ],
    deps = [
        ":child",
        "//base:os",
        "//base:verbs_names",
        "//base/testing",
        "//emu",
        "@com_google_googletest//:gtest",
    ],
)

faux_library(
    name = "wire",
    testonly = True,
    srcs = ["wire.cc"],
    hdrs = ["wire.h"],
    deps = [":testing"],
)
