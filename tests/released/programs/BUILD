load("//bazel:cc.bzl", "UNOPTIMISED", "faux_binary", "faux_library")

package(
    default_testonly = True,
    default_visibility = ["//tests/released:__pkg__"],
)

# LD_LIBRARY_PATH outranks this kind of search path, so the installed libraries are used.
_USE_INSTALLED = ["-Wl,--enable-new-dtags"]

faux_library(
    name = "end",
    testonly = True,
    srcs = ["end.c"],
    hdrs = [
        "end.h",
        "need.h",
    ],
    defines = ["_GNU_SOURCE"],
    deps = [
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

faux_binary(
    name = "probe",
    srcs = ["probe.c"],
    copts = UNOPTIMISED,
    deps = [":end"],
)

faux_binary(
    name = "scenario",
    srcs = ["scenario.c"],
    copts = UNOPTIMISED,
    linkopts = _USE_INSTALLED,
    deps = [
        ":end",
        "//include/fauxband",
    ],
)

faux_binary(
    name = "dat_probe",
    srcs = ["dat_probe.c"],
    linkopts = _USE_INSTALLED,
    deps = ["//registry:libdat2"],
)

faux_binary(
    name = "libother_subtype.so",
    srcs = ["other_subtype.c"],
    copts = ["-D_GNU_SOURCE"],
    linkshared = True,
    deps = ["//include/dat2"],
)
