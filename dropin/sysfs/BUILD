load("//bazel:cc.bzl", "faux_library", "faux_shared_library")
load("//dropin/front:front.bzl", "UNINSTRUMENTED")

package(default_visibility = ["//dropin:__subpackages__"])

faux_shared_library(
    name = "libfauxband-sysfs.so",
    srcs = ["redirect.c"],
    copts = UNINSTRUMENTED + ["-D_GNU_SOURCE"],
    linkopts = UNINSTRUMENTED + ["-ldl"],
    version_script = "//dropin:unversioned.lds",
)

faux_library(
    name = "tree",
    srcs = ["tree.cc"],
    hdrs = ["tree.h"],
    deps = [
        "//base:status",
        "//emu/hca",
        "//emu/topology",
        "@com_google_absl//absl/strings",
    ],
)
