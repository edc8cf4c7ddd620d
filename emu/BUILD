load("//bazel:cc.bzl", "faux_library", "faux_shared_library", "faux_test", "headers_of")
load("//bazel:prefix.bzl", "installed_files")
load(":layers.bzl", "layers")

# From the top. A folder is visible only to those of the rows above its own.
layers(
    rows = [
        ["drive"],
        ["link"],
        [
            "faults",
            "checks",
            "trace",
            "sysfs",
        ],
        ["cm"],
        ["hca"],
        [
            "topology",
            "profile",
            "dma",
        ],
        ["wire"],
    ],
    top = [
        "//cli/...",
        "//dropin/...",
        "//emu",
        "//emu/channel",
        "//tests/fuzz",
    ],
)

faux_library(
    name = "settings",
    srcs = ["settings.cc"],
    hdrs = ["settings.h"],
    visibility = [":above_drive"],
    deps = [
        "//base:os",
        "//base:status",
        "//emu/checks:options",
        "//emu/faults:rules",
        "//emu/profile",
        "//emu/profile:load",
        "//emu/topology",
        "//emu/topology:load",
        "@com_google_absl//absl/strings",
    ],
)

# Keeps the path by which release 0.1.0 included Settings.
faux_library(
    name = "released_paths",
    hdrs = ["released/settings.h"],
    include_prefix = "emu/profile",
    strip_include_prefix = "released",
    deps = [":settings"],
)

faux_library(
    name = "fabric",
    srcs = [
        "fabric.cc",
        "status.cc",
        "status.h",
    ],
    hdrs = ["fabric.h"],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        ":settings",
        "//base:verbs_names",
        "//emu/cm",
        "//emu/drive",
        "//emu/faults",
        "//emu/hca",
        "//emu/link",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)

faux_library(
    name = "emulator",
    srcs = [
        "c_api.cc",
        "diagnostics.cc",
        "diagnostics.h",
        "emulator.cc",
        "last_thread.cc",
        "last_thread.h",
        "own_sysfs.cc",
        "own_sysfs.h",
        "process_emulator.cc",
        "process_emulator.h",
        "simulation.cc",
        "wait.cc",
    ],
    hdrs = [
        "emulator.h",
        "simulation.h",
        "wait.h",
    ],
    visibility = ["//emu/channel:__pkg__"],
    deps = [
        ":fabric",
        ":settings",
        "//base:futex_lock",
        "//base:libc_hooks",
        "//base:mutex",
        "//base:status",
        "//base:time",
        "//base:waiting",
        "//emu/checks",
        "//emu/cm",
        "//emu/dma",
        "//emu/drive",
        "//emu/faults",
        "//emu/hca",
        "//emu/profile:load",
        "//emu/sysfs",
        "//emu/topology:load",
        "//emu/trace",
        "//emu/trace:files",
        "//include/fauxband:header",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)

# A process must have one emulator, which outlives any library that is unloaded.
faux_shared_library(
    name = "libfauxband.so.0",
    linkopts = [
        "-Wl,-z,nodelete",
        "-Wl,-Bsymbolic-functions",
    ],
    version_script = "libfauxband.lds",
    deps = [
        ":emulator",
        "//emu/channel",
    ],
)

headers_of(
    name = "headers",
    deps = [
        ":emulator",
        ":released_paths",
        "//emu/channel",
    ],
)

# What everything outside this folder depends on.
faux_library(
    name = "emu",
    srcs = [":libfauxband.so.0"],
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        "//base:os",
        "//base:socket_address",
        "//base:status",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

installed_files(
    name = "install",
    files = {":libfauxband.so.0": "lib/fauxband/"},
    visibility = ["//:__pkg__"],
)

faux_test(
    name = "emulator_test",
    srcs = [
        "emulator_test.cc",
        "hosts_test.cc",
    ],
    deps = [
        "//emu/testing",
        "//emu/topology:load",
    ],
)

faux_test(
    name = "fabric_test",
    deps = [
        ":fabric",
        "//base/testing",
    ],
)

faux_test(
    name = "settings_test",
    deps = [
        ":settings",
        "//base/testing",
    ],
)
