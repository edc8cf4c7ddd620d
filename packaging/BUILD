load("@rules_shell//shell:sh_test.bzl", "sh_test")

sh_test(
    name = "abi_test",
    size = "small",
    srcs = ["abi_test.sh"],
    data = ["//:prefix"] + glob(["abi/*.txt"]),
    # Unoptimised and sanitized builds export more.
    tags = ["uninstrumented"],
)

sh_test(
    name = "version_test",
    size = "small",
    srcs = ["version_test.sh"],
    data = [
        "//:MODULE.bazel",
        "//:prefix",
    ],
    tags = ["uninstrumented"],
)
