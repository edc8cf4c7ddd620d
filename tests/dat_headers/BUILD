load("@rules_shell//shell:sh_test.bzl", "sh_test")

sh_test(
    name = "reference_test",
    size = "medium",
    srcs = ["reference_test.sh"],
    data = [
        "compare_headers.py",
        "//include/dat2:headers",
        "//tests:report.sh",
    ],
    tags = ["uninstrumented"],
)

sh_test(
    name = "alone_test",
    size = "small",
    srcs = ["alone_test.sh"],
    data = ["//include/dat2:headers"],
    tags = ["uninstrumented"],
)
