"""The system's libraries, for MODULE.bazel."""

load(":system_libraries.bzl", "system_libraries")

system = module_extension(
    doc = "One repository for each library that pkg-config finds.",
    implementation = lambda _: system_libraries(),
)
