load("//bazel:cc.bzl", "faux_library")
load("//bazel:prefix.bzl", "prefix")

package(default_visibility = ["//visibility:public"])

# Tests that read the whole checkout find it through this file.
exports_files(
    ["WORKSPACE"],
    visibility = ["//tests:__subpackages__"],
)

exports_files([
    "MODULE.bazel",
    "README.md",
    "defs.bzl",
])

_RUNTIME = [
    "//cli:install",
    "//dropin:install",
    "//dropin:install_preloaded",
    "//dropin:install_unnumbered",
    "//emu:install",
    "//provider/emulated:install",
    "//registry:install",
    "//registry/dat1:install",
]

# The installed tree. ci/install copies it, and ./fauxband and the end-to-end tests run it.
prefix(
    name = "prefix",
    parts = _RUNTIME + [
        "//conformance:install",
        "//include/dat:install",
        "//include/dat2:install",
        "//include/fauxband:install",
        "//packaging/manual:install",
        "//provider/verbs:install",
    ],
)

# The rest is for other modules, and has the names that an installation has: see docs/api.md.

# As much of the installed tree as fauxband_test needs.
prefix(
    name = "runtime",
    parts = _RUNTIME,
)

faux_library(
    name = "fauxband",
    deps = [
        "//include/fauxband",
        "//include/fauxband:gtest_header",
    ],
)

alias(
    name = "verbs",
    actual = "//dropin:linked",
)

alias(
    name = "dat2",
    actual = "//registry:libdat2",
)

alias(
    name = "dat",
    actual = "//registry/dat1:libdat",
)

alias(
    name = "channels",
    actual = "//emu",
)
