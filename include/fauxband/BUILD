load("//bazel:cc.bzl", "faux_library")
load("//bazel:prefix.bzl", "installed_files")

# The C API's header alone, for programs that find its functions with dlsym.
faux_library(
    name = "header",
    hdrs = ["fauxband.h"],
    visibility = ["//visibility:public"],
    deps = ["//include:search_path"],
)

faux_library(
    name = "fauxband",
    visibility = ["//visibility:public"],
    deps = [
        ":header",
        "//emu",
    ],
)

# For a module that has its own GoogleTest.
faux_library(
    name = "gtest_header",
    hdrs = ["gtest.h"],
    visibility = ["//:__pkg__"],
    deps = [":header"],
)

faux_library(
    name = "gtest",
    testonly = True,
    visibility = ["//visibility:public"],
    deps = [
        ":fauxband",
        ":gtest_header",
        "@com_google_googletest//:gtest",
    ],
)

installed_files(
    name = "install",
    files = {
        "fauxband.h": "include/fauxband/",
        "gtest.h": "include/fauxband/",
    },
    visibility = ["//:__pkg__"],
)
