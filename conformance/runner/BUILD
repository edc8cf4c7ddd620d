load("//bazel:cc.bzl", "UNOPTIMISED", "faux_binary", "faux_library", "faux_test")

package(default_visibility = ["//conformance:__subpackages__"])

faux_library(
    name = "runner",
    srcs = [
        "case.cc",
        "child.cc",
        "escape.cc",
        "finding.cc",
        "options.cc",
        "options.h",
        "report.h",
        "report_html.cc",
        "report_json.cc",
        "report_junit.cc",
        "report_text.cc",
        "result.cc",
        "result.h",
        "run_case.cc",
        "run_case.h",
        "runner.cc",
        "selection.cc",
    ],
    hdrs = [
        "case.h",
        "child.h",
        "escape.h",
        "finding.h",
        "runner.h",
        "selection.h",
    ],
    copts = UNOPTIMISED,
    deps = [
        "//base:os",
        "//base:status",
        "//base:time",
        "//conformance/rules",
        "@cli11",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_googletest//:gtest",
        "@nlohmann_json//:json",
    ],
)

faux_binary(
    name = "sample_suite",
    testonly = True,
    srcs = ["sample_suite.cc"],
    copts = UNOPTIMISED,
    deps = [
        ":runner",
        "@com_google_googletest//:gtest",
    ],
)

faux_test(
    name = "runner_test",
    data = [":sample_suite"],
    deps = [
        ":runner",
        "//base:os",
        "@nlohmann_json//:json",
    ],
)
