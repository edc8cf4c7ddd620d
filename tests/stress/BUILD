load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//bazel:cc.bzl", "UNOPTIMISED", "faux_binary")

package(default_testonly = True)

# An ordinary program of verbs, rdma_cm and DAT, which run.sh starts under `fauxband run`.
faux_binary(
    name = "stress",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = UNOPTIMISED,
    deps = [
        "//base:os",
        "//base/testing",
        "//emu",
        "//emu/testing:child",
        "//registry:libdat2",
        "@com_google_googletest//:gtest",
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

[
    sh_test(
        name = name,
        size = "medium",
        srcs = ["run.sh"],
        args = [
            "prefix",
            "$(rootpath :stress)",
            "--gtest_filter=" + cases,
        ],
        data = [
            ":stress",
            "//:prefix",
        ],
        tags = tags,
    )
    for name, cases, tags in [
        # The sandbox has only one user.
        (
            "survival_test",
            "-Threads.*:Scale.*:Descriptors.*:FailingCalls.*",
            ["no-sandbox"],
        ),
        ("shortage_test", "Descriptors.*:FailingCalls.*", []),
        (
            "scale_test",
            "Scale.*",
            ["uninstrumented"],
        ),
        (
            "threads_test",
            "Threads.*",
            ["threaded"],
        ),
    ]
]
