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

# Nothing replaces a function of our libraries from outside. Unless told so, gcc inlines none that
# is exported, and calls each through a table.
_DIRECT_CALLS = ["-fno-semantic-interposition", "-fno-plt"]

# For code that takes enumerations from C, which may pass any number and must get an error for it.
UNCHECKED_ENUMS = ["-fno-sanitize=enum"]

# `#line` makes messages and debuggers name the true place, and ci/lint reads it too. At `#undef`
# clang-tidy forgets which headers it has seen, so that each source may include its own.
_JOIN = r"""for source in $(SRCS); do
  printf '#undef FAUXBAND_NEXT_SOURCE\n#line 1 "%s"\n' "$$source"
  cat "$$source"
done >$@"""

def _as_one_unit(name, srcs, testonly):
    """`srcs` with its C++ sources joined into one.

    Most of the time to compile or lint a source goes to the same library headers. The price is that
    file-local names must differ within a target.
    """
    sources = [source for source in srcs if source.endswith(".cc")]
    if len(sources) < 2:
        return srcs
    unit = name + ".unit.cc"
    native.genrule(
        name = name + ".unit",
        srcs = sources,
        outs = [unit],
        cmd = _JOIN,
        testonly = testonly,
        visibility = ["//visibility:private"],
    )
    return [unit] + [source for source in srcs if source not in sources]

def _when_sanitized(values):
    return select({str(Label("//bazel:sanitized")): values, "//conditions:default": []})

def _compiled(name, srcs, copts, deps, testonly):
    """The attributes that say how a target is compiled."""
    endings = [source.split(".")[-1] for source in srcs]

    # Only under a sanitizer, so that the ordinary build still finds a missing #include.
    if "cc" in endings and "c" not in endings:
        copts = copts + _when_sanitized(["-include", "bazel/libraries.h"])
        deps = deps + _when_sanitized([str(Label("//bazel:libraries"))])
    return {"copts": _WARNINGS + copts, "deps": deps, "srcs": _as_one_unit(name, srcs, testonly)}

def faux_library(name, srcs = [], copts = [], deps = [], testonly = False, **kwargs):
    copts = (UNOPTIMISED if testonly else _DIRECT_CALLS) + copts
    kwargs.update(_compiled(name, srcs, copts, deps, testonly))
    native.cc_library(name = name, linkstatic = True, testonly = testonly, **kwargs)

def faux_binary(name, srcs = [], copts = [], deps = [], **kwargs):
    kwargs.update(_compiled(name, srcs, copts, deps, kwargs.get("testonly")))
    native.cc_binary(name = name, **kwargs)

def faux_test(name, srcs = None, copts = [], deps = [], size = "small", **kwargs):
    """A GoogleTest program, by default from NAME.cc."""
    deps = deps + ["@com_google_googletest//:gtest_main"]
    kwargs.update(_compiled(name, srcs or [name + ".cc"], UNOPTIMISED + copts, deps, True))
    native.cc_test(name = name, size = size, **kwargs)

def faux_shared_library(name, version_script, copts = [], deps = [], linkopts = [], **kwargs):
    """A shared library whose soname is `name` and which exports what `version_script` lists.

    Its entry points must be in `srcs`, or in a dependency that sets `alwayslink`.
    """
    faux_binary(
        name = name,
        copts = _DIRECT_CALLS + copts,
        deps = deps + [version_script],
        linkopts = linkopts + [
            # Bazel 4 would take gold, which exports some of libstdc++'s templates despite the script.
            "-fuse-ld=lld",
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
