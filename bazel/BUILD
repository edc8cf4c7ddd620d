load("@rules_shell//shell:sh_test.bzl", "sh_test")
load(":cc.bzl", "DIRECT_CALLS", "LANGUAGE", "UNOPTIMISED", "faux_library")
load(":precompiled_header.bzl", "precompiled_header")

package(default_visibility = ["//:__subpackages__"])

exports_files(glob(["*.bzl"]))

config_setting(
    name = "quick",
    define_values = {"fauxband_quick": "yes"},
)

faux_library(
    name = "precompiled",
    hdrs = ["precompiled.h"],
    deps = [
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

precompiled_header(
    name = "libraries",
    src = "precompiled.h",
    copts = LANGUAGE + DIRECT_CALLS,
    tags = ["manual"],
    deps = [":precompiled"],
)

precompiled_header(
    name = "test_libraries",
    src = "precompiled_for_tests.h",
    copts = LANGUAGE + UNOPTIMISED,
    tags = ["manual"],
    deps = [
        ":precompiled",
        "@com_google_googletest//:gtest",
    ],
)

sh_test(
    name = "check_toolchain_test",
    size = "small",
    srcs = ["check_toolchain_test.sh"],
    data = ["check_toolchain.sh"],
    tags = ["uninstrumented"],
)
