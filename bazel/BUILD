load(":precompiled_header.bzl", "precompiled_header")

package(default_visibility = ["//:__subpackages__"])

exports_files(glob(["*.bzl"]))

config_setting(
    name = "sanitized",
    define_values = {"fauxband_sanitized": "yes"},
)

precompiled_header(
    name = "libraries",
    src = "precompiled.h",
    tags = ["manual"],
    deps = [
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_googletest//:gtest",
    ],
)
