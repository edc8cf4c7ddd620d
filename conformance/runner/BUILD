load("//bazel:cc.bzl", "UNOPTIMISED", "faux_binary", "faux_library", "faux_test")

package(default_visibility = ["//conformance:__subpackages__"])

faux_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    visibility = ["//cli:__pkg__"],
    deps = ["//base/command_line:command"],
)

faux_library(
    name = "runner",
    srcs = [
        "case.cc",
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
        "step.cc",
        "step.h",
    ],
    hdrs = [
        "case.h",
        "finding.h",
        "runner.h",
        "selection.h",
    ],
    copts = UNOPTIMISED,
    deps = [
        ":command",
        "//base:child_process",
        "//base:os",
        "//base:socket_address",
        "//base:status",
        "//base:time",
        "//base/command_line:command",
        "//base/command_line:parser",
        "//base/report",
        "//conformance/rules",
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
        "//base:child_process",
        "//base:os",
        "@nlohmann_json//:json",
    ],
)
