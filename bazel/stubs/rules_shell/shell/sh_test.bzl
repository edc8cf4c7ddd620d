"""Forwards to the rule that is built into Bazel."""

def sh_test(**kwargs):
    native.sh_test(**kwargs)
