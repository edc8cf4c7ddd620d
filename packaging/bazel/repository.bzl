"""An installed Fauxband as a Bazel repository."""

_HEAD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

exports_files(["defs.bzl"])

filegroup(
    name = "runtime",
    srcs = ["bin/fauxband"] + glob(["lib/**"]),
    visibility = ["//visibility:public"],
)
"""

_LIBRARY = """
cc_library(
    name = "{name}",
    hdrs = glob({headers}),
    # So that tests run again after an upgrade.
    data = glob(["lib/**"]),
    includes = ["{include}"],
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
)
"""

def _quoted(option):
    """Protects an option from the expansion and splitting that `linkopts` gets."""
    return "'" + option.replace("$", "$$").replace("'", "'\\''") + "'"

def _library(name, folder, libraries, headers = [], include = "include"):
    # By their installed paths, not through Bazel's links: the libraries find each other from there.
    options = ["-L" + folder, "-Xlinker", "-rpath=" + folder] + ["-l" + each for each in libraries]
    linkopts = [_quoted(option) for option in options]
    return _LIBRARY.format(name = name, headers = headers, include = include, linkopts = linkopts)

def _fauxband_repository(ctx):
    prefix = ctx.attr.prefix
    if not prefix.startswith("/") or not ctx.path(prefix + "/lib/fauxband").exists:
        fail("prefix must be the absolute path of an installed Fauxband: " + prefix)
    for path in ["bin/fauxband", "include/dat", "include/fauxband", "lib/fauxband"]:
        ctx.symlink(prefix + "/" + path, path)
    ctx.symlink(prefix + "/share/fauxband/bazel/defs.bzl", "defs.bzl")
    udapl = "include/fauxband/udapl"
    lib = prefix + "/lib/fauxband"
    ctx.file("BUILD", "".join([
        _HEAD,
        _library("fauxband", lib, ["fauxband"], ["include/fauxband/*.h"]),
        _library("verbs", lib + "/verbs", ["rdmacm", "ibverbs"]),
        _library("dat2", lib, ["dat2"], [udapl + "/dat2/*.h"], udapl),
        _library("dat", lib, ["dat"], ["include/dat/*.h"]),
    ]))

fauxband_repository = repository_rule(
    doc = "Has the libraries :fauxband, :verbs, :dat2 and :dat of an installation, and defs.bzl.",
    implementation = _fauxband_repository,
    attrs = {"prefix": attr.string(doc = "The folder that has bin/fauxband.", mandatory = True)},
    local = True,
)
