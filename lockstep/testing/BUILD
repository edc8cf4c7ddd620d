load("//bazel:cc.bzl", "faux_binary")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

faux_binary(
    name = "behaviours",
    srcs = ["behaviours.c"],
    copts = ["-D_GNU_SOURCE"],
    linkopts = ["-pthread"],
)
