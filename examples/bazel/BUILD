load("@fauxband//:defs.bzl", "fauxband_test")
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "link",
    srcs = ["link.cc"],
    hdrs = ["link.h"],
)

cc_test(
    name = "link_test",
    size = "small",
    srcs = ["link_test.cc"],
    # The system's GoogleTest. One that Bazel builds will do as well.
    linkopts = [
        "-lgtest_main",
        "-lgtest",
        "-pthread",
    ],
    deps = [
        ":link",
        "@fauxband",
        # A production binary would link the system's libibverbs here.
        "@fauxband//:verbs",
    ],
)

# A program as it is shipped, which knows nothing of Fauxband.
cc_binary(
    name = "ping",
    srcs = ["ping.cc"],
    linkopts = ["-libverbs"],
    deps = [":link"],
)

fauxband_test(
    name = "ping_on_a_slow_link_test",
    size = "small",
    args = [
        "faux0",
        "faux1",
    ],
    options = [
        "--strict",
        "--check",
        "--fault=delay by=1ms",
    ],
    test = ":ping",
)
