sh_test(
    name = "abi_test",
    size = "small",
    srcs = ["abi_test.sh"],
    data = ["//:prefix"] + glob(["abi/*.txt"]),
    # Unoptimised and sanitized builds export more.
    tags = ["uninstrumented"],
)
