load("//bazel:cc.bzl", "UNCHECKED_ENUMS", "faux_library", "faux_shared_library", "faux_test")
load("//bazel:prefix.bzl", "installed_files")

# Depend on this to call DAT 1.2.
faux_library(
    name = "libdat",
    srcs = [":libdat.so.1"],
    visibility = ["//visibility:public"],
    deps = [
        "//include/dat",
        "//registry:libdat2",
    ],
)

installed_files(
    name = "install",
    files = {
        ":libdat.so.1": "lib/fauxband/",
        "libdat.so.in": "lib/fauxband/libdat.so",
    },
    visibility = ["//:__subpackages__"],
)

faux_shared_library(
    name = "libdat.so.1",
    srcs = [
        "adapter_calls.cc",
        "dat2.cc",
        "dat2.h",
        "endpoint_calls.cc",
        "forwarded_calls.cc",
        "lmr_index.cc",
        "lmr_index.h",
        "memory_calls.cc",
    ],
    copts = UNCHECKED_ENUMS,
    linkopts = [
        "-Wl,--enable-new-dtags,-rpath,$$ORIGIN",
    ],
    version_script = "libdat.lds",
    deps = [
        ":conversions",
        "//base:mutex",
        "//base:os",
        "//registry:handles",
        "//registry:libdat2",
        "@com_google_absl//absl/strings:str_format",
    ],
)

faux_library(
    name = "conversions",
    srcs = [
        "codes.cc",
        "structures.cc",
    ],
    hdrs = [
        "both_versions.h",
        "codes.h",
        "same.h",
        "structures.h",
    ],
    copts = UNCHECKED_ENUMS,
    deps = [
        "//include/dat",
        "//registry:dat_api",
    ],
)

faux_library(
    name = "header_test",
    testonly = True,
    srcs = ["header_test.c"],
    deps = [":libdat"],
    alwayslink = True,
)

faux_test(
    name = "translation_test",
    deps = [
        ":conversions",
        ":header_test",
        ":libdat",
    ],
)
