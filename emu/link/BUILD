load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_link"])

_MEMBERSHIP = [
    "byte_locks",
    "folder",
    "hello",
    "inquiry",
    "membership",
]

# What the fauxband command shares with the emulator.
faux_library(
    name = "inquiry",
    srcs = [name + ".cc" for name in _MEMBERSHIP],
    hdrs = [name + ".h" for name in _MEMBERSHIP] + ["member.h"],
    deps = [
        "//base:os",
        "//base:status",
        "//emu/faults:rules",
        "//emu/wire",
        "@com_google_absl//absl/functional:function_ref",
    ],
    alwayslink = True,
)

faux_library(
    name = "link",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"] + [name + ".cc" for name in _MEMBERSHIP],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        ":inquiry",
        "//base:guest_scope",
        "//base:intrusive_list",
        "//base:os",
        "//base:socket_address",
        "//base:status",
        "//emu/faults",
        "//emu/hca",
        "//emu/topology",
        "//emu/wire",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
    alwayslink = True,
)

faux_test(
    name = "link_test",
    srcs = glob(["*_test.cc"]),
    tags = ["threaded"],
    deps = ["//emu/testing"],
)
