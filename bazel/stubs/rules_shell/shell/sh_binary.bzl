"""Forwards to the rule that is built into Bazel."""

def sh_binary(**kwargs):
    native.sh_binary(**kwargs)
