load("//bazel:cc.bzl", "faux_binary", "faux_library", "faux_test")

exports_files([
    "bazel/link_test.cc",
    "channels/example_test.cc",
    "failover/failover_test.sh",
    "gather.c",
    "lost_wakeup.c",
    "recipes/iser.sh",
    "stock-programs.faults",
    "stock-programs.supp",
])

faux_binary(
    name = "lost_wakeup",
    srcs = ["lost_wakeup.c"],
    visibility = ["//tests/e2e:__pkg__"],
    deps = ["@rdma_core//:ibverbs"],
)

faux_binary(
    name = "gather",
    srcs = ["gather.c"],
    deps = [
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

[
    faux_binary(
        name = name,
        srcs = ["failover/node.c"],
        copts = copts,
        visibility = ["//tests/e2e:__pkg__"],
        deps = [
            "@rdma_core//:ibverbs",
            "@rdma_core//:rdmacm",
        ],
    )
    for name, copts in [
        ("failover_node", []),
        (
            "hasty_failover_node",
            ["-DHASTY"],
        ),
    ]
]

# These have build files of their own, and ci/test-package runs them. Here they get the project's
# warnings and linters.
[
    faux_binary(
        name = "dat_" + program,
        srcs = [
            "dat/common.h",
            "dat/{}.c".format(program),
        ],
        deps = ["//registry:libdat2"],
    )
    for program in [
        "client",
        "server",
    ]
]

faux_binary(
    name = "rdma_read",
    srcs = ["dat-1.2/rdma_read.c"],
    deps = ["//registry/dat1:libdat"],
)

faux_binary(
    name = "rdma_write",
    srcs = ["cmake/rdma_write.c"],
    deps = [
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

faux_library(
    name = "link_test",
    testonly = True,
    srcs = [
        "bazel/link.cc",
        "bazel/link.h",
        "bazel/link_test.cc",
        "bazel/ping.cc",
    ],
    includes = ["bazel"],
    deps = ["//include/fauxband:gtest"],
)

faux_test(
    name = "channel_test",
    srcs = ["channels/example_test.cc"],
    deps = ["//:channels"],
)
