"""Forwards to the provider that is built into Bazel."""

load(":built_in.bzl", "BuiltInCcInfo")

CcInfo = BuiltInCcInfo
