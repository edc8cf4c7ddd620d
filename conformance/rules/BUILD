load("//bazel:cc.bzl", "faux_library")

faux_library(
    name = "rules",
    srcs = ["catalogue.cc"],
    hdrs = ["catalogue.h"],
    visibility = ["//conformance:__subpackages__"],
)
