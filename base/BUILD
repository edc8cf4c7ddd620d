load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//:__subpackages__"])

faux_library(
    name = "status",
    srcs = ["status.cc"],
    hdrs = ["status.h"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:cord",
        "@com_google_absl//absl/strings:str_format",
    ],
)

faux_library(
    name = "os",
    srcs = [
        "alarm.cc",
        "call_stack.cc",
        "environment.cc",
        "explain.cc",
        "file.cc",
        "guarded_fd.cc",
        "os.cc",
        "private_folder.cc",
        "record.cc",
        "system_names.cc",
        "text.cc",
    ],
    hdrs = [
        "alarm.h",
        "call_stack.h",
        "environment.h",
        "explain.h",
        "file.h",
        "guarded_fd.h",
        "mapped_file.h",
        "os.h",
        "private_folder.h",
        "record.h",
        "setting_source.h",
        "shortage.h",
        "system_names.h",
        "text.h",
        "unique_fd.h",
    ],
    linkopts = ["-pthread"],
    deps = [
        ":guest_scope",
        ":status",
        ":time",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

faux_library(
    name = "child_environment",
    srcs = ["child_environment.cc"],
    hdrs = ["child_environment.h"],
    deps = [
        ":os",
        ":status",
    ],
)

faux_library(
    name = "child_process",
    srcs = ["child_process.cc"],
    hdrs = ["child_process.h"],
    deps = [
        ":os",
        ":status",
        ":time",
    ],
)

faux_test(
    name = "child_test",
    srcs = [
        "child_environment_test.cc",
        "child_process_test.cc",
    ],
    deps = [
        ":child_environment",
        ":child_process",
        ":os",
        "//base/testing",
    ],
)

faux_library(
    name = "libc_hooks",
    hdrs = ["libc_hooks.h"],
)

faux_library(
    name = "crash_signals",
    hdrs = ["crash_signals.h"],
)

faux_library(
    name = "hints",
    hdrs = ["hints.h"],
    deps = [":time"],
)

faux_library(
    name = "split_mix",
    hdrs = ["split_mix.h"],
)

faux_library(
    name = "socket_address",
    srcs = [
        "interfaces.cc",
        "socket_address.cc",
    ],
    hdrs = [
        "interfaces.h",
        "socket_address.h",
    ],
    deps = [":status"],
)

faux_library(
    name = "duration",
    srcs = ["duration.cc"],
    hdrs = ["duration.h"],
    deps = [
        ":status",
        ":time",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

faux_library(
    name = "spelling",
    srcs = ["spelling.cc"],
    hdrs = ["spelling.h"],
    deps = ["@com_google_absl//absl/strings"],
)

faux_library(
    name = "verbs_names",
    hdrs = ["verbs_names.h"],
)

faux_library(
    name = "newer_verbs",
    hdrs = ["newer_verbs.h"],
)

faux_library(
    name = "mtu",
    hdrs = ["mtu.h"],
)

faux_library(
    name = "futex_lock",
    hdrs = ["futex_lock.h"],
    deps = ["@com_google_absl//absl/base:core_headers"],
)

faux_library(
    name = "mutex",
    hdrs = ["mutex.h"],
    deps = ["@com_google_absl//absl/base:core_headers"],
)

faux_library(
    name = "mappings",
    srcs = ["mappings.cc"],
    hdrs = ["mappings.h"],
    deps = [":os"],
)

faux_library(
    name = "ring",
    hdrs = ["ring.h"],
)

faux_library(
    name = "intrusive_list",
    hdrs = ["intrusive_list.h"],
)

faux_library(
    name = "keyed_queue",
    hdrs = ["keyed_queue.h"],
    deps = ["@com_google_absl//absl/container:flat_hash_map"],
)

faux_library(
    name = "time",
    hdrs = ["time.h"],
)

faux_library(
    name = "use",
    hdrs = ["use.h"],
)

faux_library(
    name = "guest_scope",
    hdrs = ["guest_scope.h"],
    linkopts = ["-pthread"],
)

faux_library(
    name = "thread_state",
    hdrs = ["thread_state.h"],
)

faux_test(
    name = "base_test",
    srcs = [
        "base_test.cc",
        "explain_test.cc",
    ],
    deps = [
        ":keyed_queue",
        ":os",
        ":ring",
        ":socket_address",
        ":use",
        "//base/testing",
    ],
)

faux_library(
    name = "waiting",
    srcs = ["service_thread.cc"],
    hdrs = [
        "service_thread.h",
        "waiting.h",
    ],
    deps = [
        ":os",
        ":status",
        ":time",
    ],
)
