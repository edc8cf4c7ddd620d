load("//bazel:cc.bzl", "faux_library")
load("//bazel:prefix.bzl", "installed_files", "prefix")

package(
    default_testonly = True,
    default_visibility = ["//cli:__subpackages__"],
)

faux_library(
    name = "installed_test",
    testonly = True,
    srcs = ["process.cc"],
    hdrs = [
        "installed_test.h",
        "process.h",
    ],
    visibility = [
        "//cli:__subpackages__",
        "//tests/e2e:__pkg__",
    ],
    deps = [
        "//base:os",
        "//base/testing",
        "@com_google_googletest//:gtest",
    ],
)

# The command without the libraries.
prefix(
    name = "prefix",
    parts = [
        ":suite_stand_in",
        "//cli:install",
    ],
)

installed_files(
    name = "suite_stand_in",
    files = {"suite_stand_in.sh": "lib/fauxband/fauxband-conformance"},
)
