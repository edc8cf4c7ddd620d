load("//bazel:cc.bzl", "UNCHECKED_ENUMS", "faux_library", "faux_shared_library", "faux_test")
load("//bazel:prefix.bzl", "installed_files")

package(default_visibility = ["//registry:__subpackages__"])

# Depend on this to call DAT 2.0.
faux_library(
    name = "libdat2",
    srcs = [":libdat2.so.2"],
    visibility = ["//visibility:public"],
    deps = ["//include/dat2"],
)

installed_files(
    name = "install",
    files = {":libdat2.so.2": "lib/fauxband/"},
    visibility = ["//:__subpackages__"],
)

faux_shared_library(
    name = "libdat2.so.2",
    srcs = [
        "adapters.cc",
        "adapters.h",
        "dispatch.h",
        "provider_calls.cc",
        "provider_library.cc",
        "provider_library.h",
        "providers.cc",
        "providers.h",
        "registry_calls.cc",
        "strerror.cc",
    ],
    copts = UNCHECKED_ENUMS,
    linkopts = [
        # Providers hold pointers into the registry.
        "-Wl,-z,nodelete",
        # So that dat.conf may name our providers without a folder.
        "-Wl,--enable-new-dtags,-rpath,$$ORIGIN",
        # libdat.so.1 has other functions of the same names.
        "-Wl,-Bsymbolic-functions",
    ],
    version_script = "libdat2.lds",
    visibility = ["//:__subpackages__"],
    deps = [
        ":dat_api",
        ":dat_conf",
        ":handles",
        "//base:mutex",
        "//base:os",
    ],
)

faux_library(
    name = "dat_api",
    hdrs = ["dat_api.h"],
    visibility = [
        "//provider/core:__pkg__",
        "//registry:__subpackages__",
    ],
    deps = ["//include/dat2"],
)

faux_library(
    name = "handles",
    srcs = ["handles.cc"],
    hdrs = ["handles.h"],
    deps = [":dat_api"],
)

faux_library(
    name = "dat_conf",
    srcs = ["dat_conf.cc"],
    hdrs = ["dat_conf.h"],
    visibility = [
        "//cli:__subpackages__",
        "//registry:__subpackages__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//base:os",
        "//base:status",
        "//include/dat2",
        "@com_google_absl//absl/strings",
    ],
)

faux_test(
    name = "dat_conf_test",
    deps = [
        ":dat_conf",
        "//base/testing",
    ],
)

faux_test(
    name = "calls_test",
    srcs = [
        "dispatch_test.cc",
        "strerror_test.cc",
    ],
    tags = ["threaded"],
    deps = [
        ":libdat2",
        "//registry/testing:fake_provider",
    ],
)

faux_test(
    name = "loading_test",
    data = ["//registry/testing:libfake.so"],
    tags = ["threaded"],
    deps = [
        ":dat_api",
        ":libdat2",
        "//base/testing",
    ],
)
