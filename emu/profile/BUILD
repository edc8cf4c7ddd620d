load("//bazel:cc.bzl", "faux_library")

package(default_visibility = [
    "//cli:__subpackages__",
    "//emu:__subpackages__",
])

faux_library(
    name = "profile",
    hdrs = ["profile.h"],
)
