load("//bazel:cc.bzl", "faux_binary", "faux_library", "faux_test")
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
        "descendants.cc",
        "descendants.h",
        "doctor.cc",
        "doctor_open.cc",
        "doctor_open.h",
        "emulator_options.cc",
        "emulator_options.h",
        "explore.cc",
        "fabric_rules.cc",
        "fabric_rules.h",
        "fault.cc",
        "host_keeper.cc",
        "host_keeper.h",
        "inquiries.h",
        "judge.cc",
        "judge.h",
        "launch.cc",
        "launch.h",
        "layout.cc",
        "layout.h",
        "on.cc",
        "output.cc",
        "placement.cc",
        "placement.h",
        "process_table.cc",
        "process_table.h",
        "profile.cc",
        "report_options.cc",
        "report_options.h",
        "run.cc",
        "run_folder.cc",
        "run_folder.h",
        "status.cc",
        "supervisor.cc",
        "supervisor.h",
        "sysfs_keeper.cc",
        "sysfs_keeper.h",
        "trial.cc",
        "trial.h",
    ],
    hdrs = [
        "commands.h",
        "output.h",
    ],
    visibility = ["//packaging/manual:__pkg__"],
    deps = [
        ":installation",
        "//base:child_environment",
        "//base:child_process",
        "//base:duration",
        "//base:os",
        "//base:socket_address",
        "//base:status",
        "//base/command_line:command",
        "//base/report",
        "//cli/report",
        "//conformance/runner:command",
        "//dropin:launch",
        "//emu:settings",
        "//emu/checks:options",
        "//emu/faults:rules",
        "//emu/link:inquiry",
        "//emu/profile:format",
        "//emu/profile:import",
        "//emu/profile:load",
        "//emu/sysfs",
        "//emu/trace:files",
        "//registry:dat_conf",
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
)

faux_test(
    name = "doctor_test",
    data = [
        ":libdoctor_test_provider.so",
        "//:prefix",
    ],
    deps = ["//cli/testing:installed_test"],
)
