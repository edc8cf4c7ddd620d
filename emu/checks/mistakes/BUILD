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
        "verbs_sides.h",
    ],
    deps = [
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

[
    faux_binary(
        name = name,
        srcs = [
            "mistakes.h",
            name + ".c",
            "verbs_requests.h",
            "verbs_sides.h",
        ],
        deps = ["@rdma_core//:ibverbs"],
    )
    for name in [
        "cluster_mistakes",
        "ordering_mistakes",
        "scheduling_mistakes",
    ]
]

faux_binary(
    name = "received_bytes",
    srcs = [
        "mistakes.h",
        "received_bytes.c",
        "verbs_requests.h",
        "verbs_sides.h",
    ],
    linkopts = ["-rdynamic"],
    deps = ["@rdma_core//:ibverbs"],
)

# A call in a function's last line would otherwise leave no frame of that function.
KEEP_FRAMES = ["-fno-optimize-sibling-calls"]

exports_files(glob(["*.c"]))

[
    faux_binary(
        name = name,
        srcs = [
            "mistakes.h",
            "ownership_mistakes.c",
            "verbs_requests.h",
            "verbs_sides.h",
        ],
        copts = KEEP_FRAMES + flags,
        linkopts = flags,
        deps = [
            "@rdma_core//:ibverbs",
            "@rdma_core//:rdmacm",
        ],
    )
    for name, flags in [
        ("ownership_mistakes", []),
        (
            "ownership_mistakes_with_asan",
            ["-fsanitize=address"],
        ),
        (
            "ownership_mistakes_with_tsan",
            ["-fsanitize=thread"],
        ),
    ]
]

faux_binary(
    name = "dat_mistakes",
    srcs = [
        "dat_mistakes.c",
        "mistakes.h",
    ],
    copts = KEEP_FRAMES,
    # LD_LIBRARY_PATH outranks this kind of search path, so the installed libraries are used.
    linkopts = ["-Wl,--enable-new-dtags"],
    deps = ["//registry:libdat2"],
)
