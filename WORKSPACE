workspace(name = "fauxband")

load("//bazel:system_libraries.bzl", "system_libraries")

system_libraries()

# Bazel and the rules ask for these and would download them. Up to Bazel 7 the project needs next to
# nothing from them, so each is a few lines here.
local_repository(
    name = "bazel_skylib",
    path = "bazel/stubs/bazel_skylib",
)

local_repository(
    name = "remote_coverage_tools",
    path = "bazel/stubs/remote_coverage_tools",
)

local_repository(
    name = "rules_cc",
    path = "bazel/stubs/rules_cc",
)

local_repository(
    name = "rules_java",
    path = "bazel/stubs/rules_java",
)

local_repository(
    name = "rules_python",
    path = "bazel/stubs/rules_python",
)

local_repository(
    name = "rules_shell",
    path = "bazel/stubs/rules_shell",
)
