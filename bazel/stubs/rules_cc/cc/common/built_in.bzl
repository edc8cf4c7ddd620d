"""What is built into Bazel, under other names: a file cannot define a name that it also reads."""

BuiltInCcInfo = CcInfo
built_in_cc_common = cc_common
