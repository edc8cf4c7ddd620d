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
    includes = [".."],
    visibility = ["//registry/dat1:__pkg__"],
)

installed_files(
    name = "install",
    files = {":headers": "include/dat/"},
    visibility = ["//:__subpackages__"],
)
