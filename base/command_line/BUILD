load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//:__subpackages__"])

faux_library(
    name = "command",
    srcs = [
        "arguments.cc",
        "command.cc",
        "help.cc",
    ],
    hdrs = [
        "arguments.h",
        "command.h",
        "help.h",
        "option.h",
    ],
    deps = [
        "//base:status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

# The only source that includes CLI11, which is slow to compile.
faux_library(
    name = "parser",
    srcs = ["parser.cc"],
    hdrs = ["parser.h"],
    deps = [
        ":command",
        "//base:status",
        "@cli11",
        "@com_google_absl//absl/strings",
    ],
)

faux_test(
    name = "command_line_test",
    deps = [
        ":command",
        ":parser",
        "//base/testing",
    ],
)
