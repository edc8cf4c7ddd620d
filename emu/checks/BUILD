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
        "//base:status",
        "@com_google_absl//absl/strings",
    ],
)

faux_library(
    name = "checks",
    srcs = [
        "buffer_checks.cc",
        "checker.cc",
        "finding_list.cc",
        "findings.cc",
        "memory_tools.cc",
        "memory_watch.cc",
        "peer_board.cc",
        "queue_checks.cc",
        "region_checks.cc",
        "request_checks.cc",
        "sanitized_dma.cc",
        "stacks.cc",
    ],
    hdrs = [
        "buffer_checks.h",
        "checker.h",
        "finding_list.h",
        "findings.h",
        "memory_tools.h",
        "memory_watch.h",
        "peer_board.h",
        "queue_checks.h",
        "range_index.h",
        "region_checks.h",
        "request_checks.h",
        "sanitized_dma.h",
        "stacks.h",
    ],
    deps = [
        ":options",
        "//base:futex_lock",
        "//base:hints",
        "//base:libc_hooks",
        "//base:mutex",
        "//base:os",
        "//emu/cm",
        "//emu/dma",
        "//emu/hca",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:btree",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/container:node_hash_set",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
        "@xxhash",
    ],
    alwayslink = True,
)

faux_test(
    name = "checks_test",
    deps = ["//emu/testing"],
)
