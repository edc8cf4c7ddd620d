load("//bazel:cc.bzl", "UNOPTIMISED", "faux_library")

faux_library(
    name = "cases",
    srcs = glob(["*.cc"]),
    copts = UNOPTIMISED,
    visibility = ["//conformance:__subpackages__"],
    deps = [
        "//base:time",
        "//conformance/fixture",
        "//include/fauxband:header",
    ],
    alwayslink = True,
)
