load("//bazel:cc.bzl", "faux_shared_library")
load("//dropin/front:front.bzl", "UNINSTRUMENTED")

package(default_visibility = ["//dropin:__subpackages__"])

faux_shared_library(
    name = "libfauxband-sysfs.so",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    copts = UNINSTRUMENTED + ["-D_GNU_SOURCE"],
    linkopts = UNINSTRUMENTED + ["-ldl"],
    version_script = "//dropin:unversioned.lds",
)
