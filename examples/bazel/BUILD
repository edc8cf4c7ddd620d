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
