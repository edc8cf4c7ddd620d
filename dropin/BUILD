load("//bazel:cc.bzl", "faux_library", "faux_shared_library")
load("//bazel:prefix.bzl", "installed_files")

exports_files(
    ["unversioned.lds"],
    visibility = [":__subpackages__"],
)

faux_shared_library(
    name = "libfauxband-verbs.so.0",
    srcs = ["unsupported.cc"],
    linkopts = [
        "-Wl,-z,nodelete",
        # Its calls of its own entry points stay inside.
        "-Wl,-Bsymbolic-functions",
        "-Wl,-rpath,$$ORIGIN",
    ],
    version_script = "libfauxband-verbs.lds",
    deps = [
        "//dropin/cm",
        "//dropin/common",
        "//dropin/verbs",
    ],
)

# For a test that is on the emulator without `fauxband run`. The fronts would not find this library
# among Bazel's links.
faux_library(
    name = "linked",
    srcs = [":libfauxband-verbs.so.0"],
    visibility = ["//:__pkg__"],
    deps = ["//emu"],
)

faux_library(
    name = "launch",
    srcs = ["launch.cc"],
    hdrs = ["launch.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        "//base:child_environment",
        "//base:status",
        "//emu/sysfs",
        "//emu/topology",
        "@com_google_absl//absl/strings",
    ],
)

# The fronts have a folder of their own, which only `fauxband run` puts in the search path. All else
# in lib/fauxband gets the system's libibverbs.
installed_files(
    name = "install",
    files = {
        ":libfauxband-verbs.so.0": "lib/fauxband/",
        "//dropin/front:libibverbs.so.1": "lib/fauxband/verbs/",
        "//dropin/front:librdmacm.so.1": "lib/fauxband/verbs/",
        "//dropin/sysfs:libfauxband-sysfs.so": "lib/fauxband/verbs/",
        "//dropin/watch:libfauxband-check.so": "lib/fauxband/verbs/",
        "//dropin/watch:libfauxband-watch.so": "lib/fauxband/verbs/",
    },
    visibility = ["//:__pkg__"],
)

# A front has no state, so copies do no harm. Some programs dlopen these names.
installed_files(
    name = "install_unnumbered",
    files = {
        "//dropin/front:libibverbs.so.1": "lib/fauxband/verbs/libibverbs.so",
        "//dropin/front:librdmacm.so.1": "lib/fauxband/verbs/librdmacm.so",
    },
    visibility = ["//:__pkg__"],
)

# Names that no program's RPATH can hold.
installed_files(
    name = "install_preloaded",
    files = {
        "//dropin/front:libibverbs.so.1": "lib/fauxband/verbs/libfauxband-ibverbs.so",
        "//dropin/front:librdmacm.so.1": "lib/fauxband/verbs/libfauxband-rdmacm.so",
    },
    visibility = ["//:__pkg__"],
)
