load("//bazel:cc.bzl", "UNOPTIMISED", "faux_library", "faux_shared_library", "faux_test")

package(default_testonly = True)

faux_library(
    name = "mutations",
    testonly = True,
    srcs = ["mutations.cc"],
    hdrs = ["mutations.h"],
    deps = ["//conformance/fixture:dat"],
)

faux_shared_library(
    name = "libdaplmutant.so.2",
    srcs = ["provider.cc"],
    copts = UNOPTIMISED,
    version_script = "provider.lds",
    deps = [":mutations"],
)

faux_test(
    name = "mutant_test",
    size = "medium",
    data = [
        ":libdaplmutant.so.2",
        "//:prefix",
    ],
    # Mutants leak and misuse objects on purpose, and a sanitizer's report would fail any case.
    tags = ["uninstrumented"],
    deps = [
        ":mutations",
        "//base:child_process",
        "@com_google_absl//absl/strings:str_format",
    ],
)
