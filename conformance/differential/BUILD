load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//bazel:cc.bzl", "UNCHECKED_ENUMS", "faux_binary")

package(default_testonly = True)

# An ordinary verbs and rdma_cm program. ci/test-differential runs it on both sides.
faux_binary(
    name = "sequences",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = UNCHECKED_ENUMS + ["-O1"],
    deps = [
        "//base:os",
        "//base:verbs_names",
        "//conformance/verbs:require",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

sh_test(
    name = "differences_test",
    size = "small",
    srcs = ["differences_test.sh"],
    data = [
        "differences.py",
        "differences_test.py",
        "known.toml",
        "//docs:fidelity.md",
    ],
    tags = ["uninstrumented"],
)
