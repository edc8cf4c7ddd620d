load("//bazel:cc.bzl", "faux_binary", "faux_test")

package(default_testonly = True)

faux_binary(
    name = "verbs_mistakes",
    srcs = [
        "mistakes.h",
        "verbs_mistakes.c",
    ],
    deps = [
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

faux_binary(
    name = "dat_mistakes",
    srcs = [
        "dat_mistakes.c",
        "mistakes.h",
    ],
    # LD_LIBRARY_PATH outranks this kind of search path, so the installed libraries are used.
    linkopts = ["-Wl,--enable-new-dtags"],
    deps = ["//registry:libdat2"],
)

faux_test(
    name = "mistakes_test",
    size = "medium",
    data = [
        ":dat_mistakes",
        ":verbs_mistakes",
        "//:prefix",
    ],
    tags = ["uninstrumented"],
    deps = [
        "//e2e:fabric_fixture",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)
