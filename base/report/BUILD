load("//bazel:cc.bzl", "UNOPTIMISED", "faux_library")

faux_library(
    name = "report",
    srcs = [
        "escape.cc",
        "files.cc",
        "html.cc",
        "junit.cc",
    ],
    hdrs = [
        "escape.h",
        "files.h",
        "html.h",
        "junit.h",
    ],
    copts = UNOPTIMISED,
    visibility = [
        "//cli:__subpackages__",
        "//conformance:__subpackages__",
    ],
    deps = [
        "//base:os",
        "//base:status",
        "@com_google_absl//absl/strings",
    ],
)
