load("//bazel:cc.bzl", "faux_library")
load("//bazel:prefix.bzl", "installed_files")

filegroup(
    name = "headers",
    srcs = glob(["*.h"]),
)

# DAT 1.2, as <dat/udat.h>.
faux_library(
    name = "dat",
    hdrs = [":headers"],
    visibility = ["//registry/dat1:__pkg__"],
    deps = ["//include:search_path"],
)

installed_files(
    name = "install",
    files = {":headers": "include/dat/"},
    visibility = ["//:__subpackages__"],
)
