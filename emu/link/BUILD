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

# The wire's gateway, and what each process on the wire shares with it.
faux_library(
    name = "gateway",
    srcs = glob(
        ["udp/*.cc"],
        exclude = [
            "udp/*_test.cc",
            "udp/wire_link*",
        ],
    ),
    hdrs = glob(
        ["udp/*.h"],
        exclude = ["udp/wire_link*"],
    ),
    deps = [
        ":inquiry",
        "//base:guest_scope",
        "//base:os",
        "//base:socket_address",
        "//base:status",
        "//emu/topology",
        "//emu/wire",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
    ],
    alwayslink = True,
)

faux_library(
    name = "link",
    srcs = glob(
        [
            "*.cc",
            "udp/wire_link*.cc",
        ],
        exclude = ["*_test.cc"] + [name + ".cc" for name in _MEMBERSHIP],
    ),
    hdrs = glob(["*.h"]) + ["udp/wire_link.h"],
    deps = [
        ":gateway",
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
    deps = [
        "//base/testing",
        "//emu/testing",
    ],
)

faux_test(
    name = "udp_test",
    size = "medium",
    srcs = glob(["udp/*_test.cc"]),
    tags = [
        # The port is fixed.
        "block-network",
        "threaded",
    ],
    deps = ["//emu/testing:wire"],
)
