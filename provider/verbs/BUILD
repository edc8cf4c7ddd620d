load("//bazel:cc.bzl", "UNOPTIMISED", "faux_binary", "faux_library", "faux_shared_library", "faux_test")
load("//bazel:prefix.bzl", "installed_files")

faux_shared_library(
    name = "libdaplverbs.so.2",
    srcs = ["backend.cc"],
    version_script = "//provider/core:exports.lds",
    deps = [
        ":verbs",
        "//provider/core",
    ],
)

installed_files(
    name = "install",
    files = {":libdaplverbs.so.2": "lib/fauxband/"},
    visibility = ["//:__subpackages__"],
)

faux_library(
    name = "verbs",
    srcs = [
        "adapter.cc",
        "adapter.h",
        "async_events.cc",
        "async_events.h",
        "capabilities.cc",
        "capabilities.h",
        "cm_channel.cc",
        "cm_channel.h",
        "completion_queue.cc",
        "completion_queue.h",
        "connection.cc",
        "connection.h",
        "device.cc",
        "errors.cc",
        "event_queue.cc",
        "event_queue.h",
        "handles.h",
        "instance_data.cc",
        "listener.cc",
        "listener.h",
        "memory.h",
        "post_receive.h",
        "protection_domain.cc",
        "protection_domain.h",
        "queue_pair.cc",
        "queue_pair.h",
        "shared_receive_queue.cc",
        "shared_receive_queue.h",
    ],
    hdrs = [
        "device.h",
        "errors.h",
        "instance_data.h",
    ],
    deps = [
        "//base:os",
        "//base:socket_address",
        "//base:status",
        "//base:verbs_names",
        "//provider/transport",
        "//provider/transport:private_data",
        "//provider/transport:real_time",
        "@com_google_absl//absl/strings",
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

# What needs no device.
faux_test(
    name = "verbs_test",
    deps = [
        ":verbs",
        "//base/testing",
    ],
)

# What needs one. ci/test-guest runs it.
faux_binary(
    name = "guest_test",
    testonly = True,
    srcs = ["guest_test.cc"],
    copts = UNOPTIMISED,
    deps = [
        ":verbs",
        "//base/testing",
        "@com_google_googletest//:gtest_main",
    ],
)
