load("//bazel:cc.bzl", "faux_shared_library")
load("//dropin/front:front.bzl", "UNINSTRUMENTED")

faux_shared_library(
    name = "libfauxband-watch.so",
    srcs = ["watch.c"],
    copts = UNINSTRUMENTED + ["-D_GNU_SOURCE"],
    linkopts = UNINSTRUMENTED,
    version_script = "//dropin:unversioned.lds",
    visibility = ["//dropin:__pkg__"],
)

faux_shared_library(
    name = "libfauxband-check.so",
    srcs = ["check.c"],
    # Fortified headers would define some of its functions themselves.
    copts = UNINSTRUMENTED + [
        "-D_GNU_SOURCE",
        "-U_FORTIFY_SOURCE",
    ],
    linkopts = UNINSTRUMENTED,
    version_script = "//dropin:unversioned.lds",
    visibility = ["//dropin:__pkg__"],
    deps = ["//base:libc_hooks"],
)
