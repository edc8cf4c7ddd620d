load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//cli:__subpackages__"])

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
)

faux_library(
    name = "interface",
    srcs = [
        "isolation.cc",
        "schedule.cc",
    ],
    hdrs = [
        "isolation.h",
        "schedule.h",
        "supervisor.h",
    ],
    deps = [
        "//base:duration",
        "//base:os",
        "//base:socket_address",
        "//base:status",
        "//base:time",
        "@com_google_absl//absl/strings",
    ],
)

faux_library(
    name = "tracer",
    srcs = [
        "address_space.h",
        "blocking.cc",
        "blocking.h",
        "call_numbers.h",
        "calls.cc",
        "clocks.cc",
        "clocks.h",
        "family.cc",
        "family.h",
        "filter.cc",
        "filter.h",
        "machine.cc",
        "machine.h",
        "matched_traps.cc",
        "matched_traps.h",
        "outside.cc",
        "outside.h",
        "proc_file.h",
        "scheduler.cc",
        "scheduler.h",
        "signals.cc",
        "signals.h",
        "sockets.cc",
        "sockets.h",
        "spin.cc",
        "spin.h",
        "stepper.cc",
        "stepper.h",
        "terminals.cc",
        "terminals.h",
        "thread.cc",
        "thread.h",
        "ticker.cc",
        "ticker.h",
        "timeline.h",
        "timers.cc",
        "tracee.cc",
        "tracee.h",
        "tracer.cc",
        "waiting_calls.cc",
        "waiting_calls.h",
        "waits.cc",
        "waits.h",
    ],
    # Only an x86-64 machine can build it.
    tags = ["manual"],
    deps = [
        ":interface",
        "//base:crash_signals",
        "//base:hints",
        "//base:split_mix",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
    ],
)

faux_library(
    name = "unsupported",
    srcs = ["unsupported.cc"],
    deps = [":interface"],
)

faux_library(
    name = "lockstep",
    deps = [":interface"] + select({
        ":x86_64": [":tracer"],
        "//conditions:default": [":unsupported"],
    }),
)

faux_test(
    name = "schedule_test",
    deps = [
        ":interface",
        "//base/testing",
    ],
)
