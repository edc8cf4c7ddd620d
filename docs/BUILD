load("@rules_shell//shell:sh_test.bzl", "sh_test")

# Tests run the commands in these pages, or compare their lists.
exports_files([
    "deterministic.md",
    "faults.md",
    "fidelity.md",
    "hosts.md",
])

sh_test(
    name = "excerpts_test",
    size = "small",
    srcs = ["excerpts_test.sh"],
    data = glob(["*.md"]) + [
        "//examples:bazel/link_test.cc",
        "//examples:channels/example_test.cc",
    ],
    tags = ["uninstrumented"],
)
