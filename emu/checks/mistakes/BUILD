load("//bazel:cc.bzl", "faux_binary")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

faux_binary(
    name = "verbs_mistakes",
    srcs = [
        "mistakes.h",
        "verbs_mistakes.c",
    ],
    deps = [
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

faux_binary(
    name = "dat_mistakes",
    srcs = [
        "dat_mistakes.c",
        "mistakes.h",
    ],
    # LD_LIBRARY_PATH outranks this kind of search path, so the installed libraries are used.
    linkopts = ["-Wl,--enable-new-dtags"],
    deps = ["//registry:libdat2"],
)
