"""The project's C and C++ rules: Bazel's own, with its warnings and linking conventions."""

_WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    # Designated initializers leave the other fields zero on purpose.
    "-Wno-missing-field-initializers",
]

# Test code takes three times as long to compile when optimised, and gains nothing from it.
UNOPTIMISED = ["-O0", "-U_FORTIFY_SOURCE"]

# For code that takes enumerations from C, which may pass any number and must get an error for it.
UNCHECKED_ENUMS = ["-fno-sanitize=enum"]

def faux_library(name, copts = [], testonly = False, **kwargs):
    native.cc_library(
        name = name,
        copts = _WARNINGS + (UNOPTIMISED if testonly else []) + copts,
        linkstatic = True,
        testonly = testonly,
        **kwargs
    )

def faux_binary(name, copts = [], **kwargs):
    native.cc_binary(name = name, copts = _WARNINGS + copts, **kwargs)

def faux_test(name, srcs = None, copts = [], deps = [], size = "small", **kwargs):
    """A GoogleTest program, by default from NAME.cc."""
    native.cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = _WARNINGS + UNOPTIMISED + copts,
        deps = deps + ["@com_google_googletest//:gtest_main"],
        size = size,
        **kwargs
    )

def faux_shared_library(name, version_script, deps = [], linkopts = [], **kwargs):
    """A shared library whose soname is `name` and which exports what `version_script` lists.

    Its entry points must be in `srcs`, or in a dependency that sets `alwayslink`.
    """
    faux_binary(
        name = name,
        deps = deps + [version_script],
        linkopts = linkopts + [
            "-Wl,-soname," + name,
            "-Wl,--version-script=$(location {})".format(version_script),
            "-Wl,-z,defs",
        ],
        linkshared = True,
        **kwargs
    )

def _headers_of(ctx):
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    return [CcInfo(compilation_context = merged.compilation_context)]

headers_of = rule(
    doc = "The headers of `deps` without their code, for users of a shared library that holds it.",
    implementation = _headers_of,
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
)
