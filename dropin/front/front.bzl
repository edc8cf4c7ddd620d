"""A library with rdma-core's name and symbols, each of which forwards to libfauxband-verbs.so.0."""

load("//bazel:cc.bzl", "faux_shared_library")

# These libraries go into programs that have no sanitizer's run-time.
UNINSTRUMENTED = ["-fno-sanitize=all"]

def front(name, version_script, srcs = []):
    """The library `name`, with a forwarder for each symbol that has a line in `version_script`."""
    forwarders = name.split(".")[0] + "_forwarders"
    native.genrule(
        name = forwarders,
        srcs = [version_script],
        outs = [forwarders + ".c"],
        cmd = r"""{
          echo '#include "dropin/front/forward.h"'
          sed -n 's/^    \([a-z0-9_]*\);$$/FORWARD(\1)/p' $<
        } >$@""",
    )
    faux_shared_library(
        name = name,
        srcs = [forwarders, "forward.c", "forward.h"] + srcs,
        copts = UNINSTRUMENTED + ["-D_GNU_SOURCE"],
        linkopts = UNINSTRUMENTED,
        version_script = version_script,
        visibility = ["//dropin:__subpackages__"],
    )
