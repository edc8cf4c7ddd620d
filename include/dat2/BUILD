load("//bazel:cc.bzl", "faux_library")
load("//bazel:prefix.bzl", "installed_files")

filegroup(
    name = "headers",
    srcs = glob(["*.h"]),
    visibility = ["//tests/dat_headers:__pkg__"],
)

# DAT 2.0, as <dat2/udat.h>.
faux_library(
    name = "dat2",
    hdrs = [":headers"],
    visibility = ["//:__subpackages__"],
    deps = ["//include:search_path"],
)

# Not in include/ itself, where they would shadow or overwrite those of libdapl-dev.
installed_files(
    name = "install",
    files = {":headers": "include/fauxband/udapl/dat2/"},
    visibility = ["//:__subpackages__"],
)
