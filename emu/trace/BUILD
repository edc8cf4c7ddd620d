load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:__subpackages__"])

faux_library(
    name = "files",
    srcs = [
        "files.cc",
        "shared_file.cc",
    ],
    hdrs = [
        "files.h",
        "shared_file.h",
    ],
    visibility = [
        "//cli:__pkg__",
        "//emu:__subpackages__",
    ],
    deps = [
        "//base:os",
        "//base:status",
        "@com_google_absl//absl/strings",
    ],
)

faux_library(
    name = "trace",
    srcs = [
        "capture.cc",
        "mad.cc",
        "mad.h",
        "roce.cc",
        "roce.h",
        "trace.cc",
        "wire_writer.h",
    ],
    hdrs = [
        "capture.h",
        "trace.h",
    ],
    deps = [
        ":files",
        "//base:time",
        "//base:verbs_names",
        "//emu/cm",
        "//emu/hca",
        "//emu/wire",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@zlib",
    ],
)

faux_test(
    name = "trace_test",
    size = "medium",
    deps = [
        "//emu/testing",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)
