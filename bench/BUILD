load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//bazel:cc.bzl", "faux_binary", "faux_library")
load("//bazel:prefix.bzl", "installed_files", "prefix")

faux_library(
    name = "pingpong",
    srcs = [
        "counted_calls.cc",
        "pingpong.cc",
        "team.cc",
    ],
    hdrs = [
        "counted_calls.h",
        "pingpong.h",
        "team.h",
    ],
    linkopts = ["-pthread"],
)

faux_binary(
    name = "verbs_load",
    srcs = [
        "verbs_device.cc",
        "verbs_device.h",
        "verbs_load.cc",
    ],
    deps = [
        ":pingpong",
        "@rdma_core//:ibverbs",
    ],
)

faux_binary(
    name = "cm_connections",
    srcs = ["cm_connections.cc"],
    deps = [
        ":pingpong",
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

faux_library(
    name = "dat_adapter",
    srcs = ["dat_adapter.cc"],
    hdrs = ["dat_adapter.h"],
    # LD_LIBRARY_PATH outranks this kind of search path, so the installed libraries are used.
    linkopts = ["-Wl,--enable-new-dtags"],
    deps = [
        ":pingpong",
        "//registry:libdat2",
    ],
)

[
    faux_binary(
        name = name,
        srcs = [name + ".cc"],
        deps = [
            ":dat_adapter",
            ":pingpong",
        ],
    )
    for name in [
        "dat_connections",
        "dat_pingpong",
    ]
]

faux_binary(
    name = "floors",
    srcs = ["floors.cc"],
    deps = [":pingpong"],
)

faux_binary(
    name = "sleepers",
    srcs = ["sleepers.cc"],
    linkopts = ["-pthread"],
)

installed_files(
    name = "install",
    files = {
        ":cm_connections": "bin/",
        ":dat_connections": "bin/",
        ":dat_pingpong": "bin/",
        ":floors": "bin/",
        ":sleepers": "bin/",
        ":verbs_load": "bin/",
    },
)

# What bench/run needs besides the product.
prefix(
    name = "programs",
    parts = [":install"],
)

sh_test(
    name = "counts_test",
    size = "medium",
    srcs = ["counts_test.sh"],
    data = [
        ":programs",
        "//:prefix",
    ],
    tags = ["uninstrumented"],
)

sh_test(
    name = "report_test",
    size = "small",
    srcs = ["report_test.sh"],
    data = ["report.awk"],
    tags = ["uninstrumented"],
)
