load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_faults"])

faux_library(
    name = "files",
    srcs = [
        "capture_record.cc",
        "files.cc",
        "shared_file.cc",
    ],
    hdrs = [
        "activity.h",
        "capture_record.h",
        "files.h",
        "shared_file.h",
    ],
    deps = [
        "//base:os",
        "//base:status",
        "//emu/wire",
        "@com_google_absl//absl/strings",
    ],
)

faux_library(
    name = "trace",
    srcs = [
        "activity_recorder.cc",
        "capture.cc",
        "trace.cc",
    ],
    hdrs = [
        "activity_recorder.h",
        "capture.h",
        "trace.h",
    ],
    deps = [
        ":files",
        "//base:time",
        "//base:verbs_names",
        "//emu/hca",
        "//emu/wire",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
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
