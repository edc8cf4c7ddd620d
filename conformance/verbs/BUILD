load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//bazel:cc.bzl", "UNOPTIMISED", "faux_binary", "faux_library")

package(default_testonly = True)

# Whoever uses it chooses which libibverbs and librdmacm to link.
faux_library(
    name = "require",
    testonly = True,
    hdrs = ["require.h"],
    visibility = ["//conformance/differential:__pkg__"],
)

faux_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    visibility = ["//tests/dropin:__pkg__"],
    deps = [
        ":require",
        "@com_google_googletest//:gtest",
    ],
)

# An ordinary verbs program. ci/test-fidelity runs it on rxe.
faux_binary(
    name = "rules",
    srcs = glob(["*_test.cc"]),
    copts = UNOPTIMISED,
    deps = [
        ":fixture",
        "//base/testing:eventually",
        "@com_google_googletest//:gtest_main",
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

[
    sh_test(
        name = profile + "_test",
        size = "small",
        srcs = ["emulator_test.sh"],
        args = [profile],
        data = [
            ":rules",
            "//:prefix",
        ],
        tags = ["threaded"],
    )
    for profile in [
        "default",
        "roce",
    ]
]
