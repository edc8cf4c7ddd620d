package(default_visibility = ["//visibility:public"])

[sh_binary(
    name = name,
    srcs = ["unavailable.sh"],
) for name in [
    "coverage_report_generator",
    "lcov_merger",
]]
