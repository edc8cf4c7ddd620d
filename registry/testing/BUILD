load("//bazel:cc.bzl", "faux_library", "faux_shared_library")

package(
    default_testonly = True,
    default_visibility = ["//registry:__subpackages__"],
)

faux_library(
    name = "fake_provider",
    testonly = True,
    hdrs = ["fake_provider.h"],
    deps = ["//registry:dat_api"],
)

faux_shared_library(
    name = "libfake.so",
    srcs = ["fake_provider_library.cc"],
    version_script = "fake_provider.lds",
    deps = [
        ":fake_provider",
        "//registry:libdat2",
    ],
)
