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
        ],
        tags = ["uninstrumented"],
    )
    for network in [
        "clean",
        "lossy",
    ]
]
