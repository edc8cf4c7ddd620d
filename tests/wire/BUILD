load("@rules_shell//shell:sh_test.bzl", "sh_test")

[
    sh_test(
        name = network + "_test",
        size = "large",
        srcs = ["stock_test.sh"],
        args = [
            "prefix",
            network,
        ],
        data = [
            "namespaces.sh",
            "pairs.sh",
            "//:prefix",
            "//tests:report.sh",
        ],
        tags = ["uninstrumented"],
    )
    for network in [
        "clean",
        "lossy",
    ]
]
