load("//bazel:cc.bzl", "UNOPTIMISED", "faux_library", "faux_test")

package(default_visibility = ["//cli:__subpackages__"])

faux_library(
    name = "report",
    srcs = [
        "records.cc",
        "render_html.cc",
        "render_json.cc",
        "render_junit.cc",
        "render_text.cc",
        "suppressions.cc",
        "symbolizer.cc",
        "traced_stack.cc",
    ],
    hdrs = [
        "records.h",
        "render.h",
        "run_report.h",
        "suppressions.h",
        "symbolizer.h",
        "traced_stack.h",
    ],
    copts = UNOPTIMISED,
    deps = [
        "//base:os",
        "//base:status",
        "//base/report",
        "//emu/checks:options",
        "@com_google_absl//absl/strings",
        "@elfutils//:dw",
        "@nlohmann_json//:json",
    ],
)

faux_test(
    name = "report_test",
    deps = [":report"],
)
