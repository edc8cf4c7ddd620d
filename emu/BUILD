load("//bazel:cc.bzl", "faux_library", "faux_shared_library", "faux_test", "headers_of")
load("//bazel:prefix.bzl", "installed_files")

faux_library(
    name = "emulator",
    srcs = [
        "c_api.cc",
        "emulator.cc",
        "process_emulator.cc",
        "process_emulator.h",
        "simulation.cc",
    ],
    hdrs = [
        "emulator.h",
        "simulation.h",
    ],
    visibility = ["//emu:__subpackages__"],
    deps = [
        "//base:futex_lock",
        "//base:status",
        "//base:time",
        "//emu/checks",
        "//emu/cm",
        "//emu/fabric",
        "//emu/faults",
        "//emu/hca",
        "//emu/profile:load",
        "//emu/profile:settings",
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
    deps = ["//emu/testing"],
)
