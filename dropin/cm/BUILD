load("//bazel:cc.bzl", "faux_library")

faux_library(
    name = "cm",
    srcs = [
        "address_info.cc",
        "addresses.cc",
        "channel.cc",
        "devices.cc",
        "id.cc",
        "id_address.cc",
        "id_calls.cc",
        "id_connection.cc",
        "id_multicast.cc",
        "resources.cc",
    ],
    hdrs = [
        "addresses.h",
        "channel.h",
        "devices.h",
        "id.h",
    ],
    visibility = [
        "//dropin:__subpackages__",
        "//tests/dropin:__pkg__",
    ],
    deps = [
        "//base:os",
        "//base:socket_address",
        "//dropin/common",
        "//dropin/verbs",
        "//emu",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
    alwayslink = True,
)
