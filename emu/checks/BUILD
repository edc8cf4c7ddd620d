load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_faults"])

faux_library(
    name = "options",
    srcs = [
        "check.cc",
        "exit_status.cc",
        "options.cc",
    ],
    hdrs = [
        "check.h",
        "exit_status.h",
        "options.h",
    ],
    deps = [
        "//base:os",
        "//base:setting_source",
        "//base:status",
        "@com_google_absl//absl/strings",
    ],
)

faux_library(
    name = "checks",
    srcs = [
        "buffer_checks.cc",
        "checker.cc",
        "findings.cc",
        "queue_checks.cc",
    ],
    hdrs = [
        "buffer_checks.h",
        "checker.h",
        "findings.h",
        "queue_checks.h",
    ],
    deps = [
        ":options",
        "//base:os",
        "//emu/cm",
        "//emu/hca",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)

faux_test(
    name = "checks_test",
    deps = ["//emu/testing"],
)
