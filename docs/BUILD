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
        "//emu/channel:example_test.cc",
        "//examples:bazel/link_test.cc",
    ],
    tags = ["uninstrumented"],
)
