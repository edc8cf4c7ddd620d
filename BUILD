load("//bazel:prefix.bzl", "prefix")

# Tests that read the whole checkout find it through this file.
exports_files(
    ["WORKSPACE"],
    visibility = ["//tests:__subpackages__"],
)

# The installed tree. ci/install copies it, and ./fauxband and the end-to-end tests run it.
prefix(
    name = "prefix",
    parts = [
        "//cli:install",
        "//conformance:install",
        "//dropin:install",
        "//dropin:install_preloaded",
        "//dropin:install_unnumbered",
        "//emu:install",
        "//include/dat:install",
        "//include/fauxband:install",
        "//packaging/manual:install",
        "//provider/emulated:install",
        "//provider/verbs:install",
        "//registry:install",
        "//registry/dat1:install",
    ],
    visibility = ["//visibility:public"],
)
