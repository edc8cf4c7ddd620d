load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "example_test",
    size = "small",
    srcs = ["example_test.cc"],
    copts = ["-std=c++20"],
    deps = [
        "@com_google_googletest//:gtest_main",
        "@fauxband//:channels",
    ],
)
