load("//bazel:cc.bzl", "UNCHECKED_ENUMS", "faux_library")

package(default_visibility = ["//provider:__subpackages__"])

exports_files(["exports.lds"])

# A provider library is this, a definition of LinkedBackend, and exports.lds.
faux_library(
    name = "core",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["backend.h"],
    ),
    hdrs = ["backend.h"],
    copts = UNCHECKED_ENUMS,
    # Stale handles, and threads that are on their way out of a wait, outlive the last close.
    linkopts = ["-Wl,-z,nodelete"],
    deps = [
        "//base:futex_lock",
        "//base:mappings",
        "//base:mtu",
        "//base:mutex",
        "//base:os",
        "//base:ring",
        "//base:socket_address",
        "//base:status",
        "//base:time",
        "//base:use",
        "//provider/transport",
        "//registry:dat_api",
        "//registry:libdat2",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)
