load("//bazel:cc.bzl", "faux_library")

# Lets the headers below be included as they are once installed, such as <dat2/udat.h>.
faux_library(
    name = "search_path",
    includes = ["."],
    visibility = [":__subpackages__"],
)
