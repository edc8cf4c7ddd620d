# What a user of release 0.1.0 could rely on. The files in 0.1.0/ never change.

load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//bazel:cc.bzl", "faux_test")

package(default_testonly = True)

# The packaging script copies from all over the checkout. Bazel does not know those inputs, and the
# tags make it run the test every time, outside the sandbox.
sh_test(
    name = "installation_test",
    size = "small",
    srcs = ["installation_test.sh"],
    args = ["tests/released/0.1.0"],
    data = glob(["0.1.0/exports/*"]) + [
        "0.1.0/paths.txt",
        "//:WORKSPACE",
        "//:prefix",
    ],
    tags = [
        "external",
        "local",
        "uninstrumented",
    ],
)

faux_test(
    name = "command_test",
    size = "medium",
    srcs = [
        "commands_test.cc",
        "conform_test.cc",
        "files_test.cc",
        "fixture.h",
        "run_options_test.cc",
    ],
    data = glob(["0.1.0/**"]) + [
        "//:prefix",
        "//emu/checks/mistakes:dat_mistakes",
        "//emu/checks/mistakes:verbs_mistakes",
        "//tests/released/programs:dat_probe",
        "//tests/released/programs:libother_subtype.so",
        "//tests/released/programs:probe",
        "//tests/released/programs:scenario",
    ],
    tags = ["uninstrumented"],
    deps = [
        "//tests/e2e:fabric_fixture",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

faux_test(
    name = "api_test",
    srcs = [
        "c_api_test.cc",
        "channels_test.cc",
        "settings_test.cc",
    ],
    deps = [
        "//emu",
        "//include/fauxband:gtest",
    ],
)
