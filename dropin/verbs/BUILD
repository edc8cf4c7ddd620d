load("//bazel:cc.bzl", "faux_library")

faux_library(
    name = "verbs",
    srcs = [
        "address_handle.cc",
        "completion_queue.cc",
        "context.cc",
        "memory.cc",
        "names.cc",
        "object.cc",
        "queries.cc",
        "queue_pair.cc",
        "send_batch.cc",
        "shared_receive_queue.cc",
        "unsupported_calls.cc",
    ],
    hdrs = [
        "completion_queue.h",
        "context.h",
        "memory.h",
        "object.h",
        "posting.h",
        "queue_pair.h",
        "send_batch.h",
        "shared_receive_queue.h",
    ],
    visibility = [
        "//dropin:__subpackages__",
        "//tests/dropin:__pkg__",
    ],
    deps = [
        "//base:newer_verbs",
        "//base:os",
        "//base:use",
        "//dropin/common",
        "//emu",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)
