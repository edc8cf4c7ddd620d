load("//bazel:cc.bzl", "faux_shared_library")
load("//dropin/front:front.bzl", "UNINSTRUMENTED")

package(default_visibility = ["//dropin:__subpackages__"])

faux_shared_library(
    name = "libfauxband-sysfs.so",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    # It declares functions of libc in its own way.
    copts = UNINSTRUMENTED + [
        "-D_GNU_SOURCE",
        "-fno-builtin-fopen",
    ],
    linkopts = UNINSTRUMENTED,
    version_script = "//dropin:unversioned.lds",
)
