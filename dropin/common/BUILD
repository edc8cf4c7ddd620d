load("//bazel:cc.bzl", "faux_library")

faux_library(
    name = "common",
    srcs = [
        "entry.cc",
        "events.cc",
        "locks.cc",
    ],
    hdrs = [
        "entry.h",
        "events.h",
        "locks.h",
    ],
    visibility = ["//dropin:__subpackages__"],
    deps = [
        "//base:guest_scope",
        "//base:keyed_queue",
        "//base:mutex",
        "//base:os",
        "//base:status",
        "//emu",
        "@com_google_absl//absl/strings",
    ],
)
