load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = [
    "//emu:__subpackages__",
    "//tests/fuzz:__pkg__",
])

# What the fauxband command shares with the emulator.
faux_library(
    name = "inquiry",
    srcs = [
        "folder.cc",
        "hello.cc",
        "inquiry.cc",
    ],
    hdrs = [
        "folder.h",
        "hello.h",
        "inquiry.h",
    ],
    visibility = [
        "//cli:__pkg__",
        "//emu:__subpackages__",
    ],
    deps = [
        "//base:os",
        "//base:status",
        "//emu/profile:settings",
        "//emu/wire",
    ],
    alwayslink = True,
)

faux_library(
    name = "fabric",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "folder.cc",
            "hello.cc",
            "inquiry.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["*_test.h"],
    ),
    deps = [
        ":inquiry",
        "//base:futex_lock",
        "//base:mappings",
        "//base:no_cancel",
        "//base:os",
        "//base:socket_address",
        "//base:status",
        "//base:time",
        "//base:verbs_names",
        "//emu/cm",
        "//emu/faults",
        "//emu/hca",
        "//emu/profile:settings",
        "//emu/wire",
    ],
    alwayslink = True,
)

faux_test(
    name = "real_time_test",
    srcs = glob([
        "*_test.cc",
        "*_test.h",
    ]),
    tags = ["threaded"],
    deps = ["//emu/testing"],
)
