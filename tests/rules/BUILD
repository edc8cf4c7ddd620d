load("@rules_shell//shell:sh_test.bzl", "sh_test")

_CHECK = [
    "check.awk",
    "check.sh",
]

# It reads the checkout itself, so a new package cannot be left out. Bazel does not know those
# inputs, and the tags make it run the test every time, outside the sandbox.
sh_test(
    name = "coverage_test",
    size = "small",
    srcs = ["coverage_test.sh"],
    data = _CHECK + ["//:WORKSPACE"],
    tags = [
        "external",
        "local",
        "uninstrumented",
    ],
)

sh_test(
    name = "check_test",
    size = "small",
    srcs = ["check_test.sh"],
    data = _CHECK,
    tags = ["uninstrumented"],
)
