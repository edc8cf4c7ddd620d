load("//bazel:cc.bzl", "UNOPTIMISED", "faux_binary", "faux_library", "faux_test")
load("//bazel:prefix.bzl", "installed_files")

package(default_visibility = ["//cli:__subpackages__"])

installed_files(
    name = "install",
    files = {":fauxband": "bin/"},
    visibility = ["//:__subpackages__"],
)

faux_binary(
    name = "fauxband",
    srcs = ["main.cc"],
    deps = [
        ":commands",
        "//base/command_line:command",
        "//base/command_line:parser",
    ],
)

faux_library(
    name = "commands",
    srcs = [
        "conform.cc",
        "doctor.cc",
        "doctor_open.cc",
        "doctor_open.h",
        "fault.cc",
        "on.cc",
        "profile.cc",
        "run.cc",
    ],
    visibility = ["//packaging/manual:__pkg__"],
    deps = [
        ":explore",
        ":launch",
        "//base:socket_address",
        "//conformance/runner:command",
        "//emu/profile:format",
        "//emu/profile:import",
        "//include/dat2",
        "//registry:dat_conf",
    ],
)

faux_library(
    name = "explore",
    srcs = glob(
        [
            "explore/*.cc",
            "explore/*.h",
        ],
        exclude = ["explore/*_test.cc"],
    ),
    # It spends its time waiting for trials.
    copts = UNOPTIMISED,
    deps = [
        ":launch",
        "//base:crash_signals",
    ],
)

# What it takes to run one command on a fabric.
faux_library(
    name = "launch",
    srcs = glob(["deterministic/*.cc"]) + [
        "descendants.cc",
        "emulator_options.cc",
        "fabric_rules.cc",
        "gateway_process.cc",
        "host_keeper.cc",
        "judge.cc",
        "launch.cc",
        "layout.cc",
        "output.cc",
        "placement.cc",
        "process_table.cc",
        "report_options.cc",
        "run_folder.cc",
        "status.cc",
        "supervisor.cc",
        "sysfs_keeper.cc",
    ],
    hdrs = glob(["deterministic/*.h"]) + [
        "commands.h",
        "descendants.h",
        "emulator_options.h",
        "fabric_rules.h",
        "gateway_process.h",
        "host_keeper.h",
        "inquiries.h",
        "judge.h",
        "launch.h",
        "layout.h",
        "output.h",
        "placement.h",
        "process_table.h",
        "report_options.h",
        "run_folder.h",
        "supervisor.h",
        "sysfs_keeper.h",
    ],
    deps = [
        ":installation",
        "//base:child_environment",
        "//base:child_process",
        "//base:duration",
        "//base:hints",
        "//base:os",
        "//base:split_mix",
        "//base:status",
        "//base/command_line:command",
        "//base/report",
        "//cli/report",
        "//dropin:launch",
        "//emu:settings",
        "//emu/checks:options",
        "//emu/faults:rules",
        "//emu/link:gateway",
        "//emu/link:inquiry",
        "//emu/profile:load",
        "//emu/sysfs",
        "//emu/trace:files",
        "//lockstep",
        "@com_google_absl//absl/strings",
    ],
)

faux_library(
    name = "installation",
    srcs = ["installation.cc"],
    hdrs = ["installation.h"],
    deps = [
        "//base:status",
        "//emu/topology",
        "//registry:dat_conf",
        "@com_google_absl//absl/strings",
    ],
)

faux_test(
    name = "command_test",
    data = ["//cli/testing:prefix"],
    deps = ["//cli/testing:installed_test"],
)

faux_test(
    name = "released_options_test",
    deps = [
        ":commands",
        "//base/command_line:parser",
        "//base/testing",
    ],
)

faux_binary(
    name = "libdoctor_test_provider.so",
    testonly = True,
    srcs = ["doctor_test_provider.cc"],
    linkshared = True,
    deps = ["//include/dat2"],
)

faux_test(
    name = "doctor_test",
    data = [
        ":libdoctor_test_provider.so",
        "//:prefix",
    ],
    deps = ["//cli/testing:installed_test"],
)
