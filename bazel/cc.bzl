"""The project's C and C++ rules: Bazel's own, with its warnings and linking conventions."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":precompiled_header.bzl", "start_with_header")

# Here and not in .bazelrc, which a module that depends on this one does not read.
LANGUAGE = ["-std=c++20"]

# ci/bazel makes them errors.
_WARNINGS = [
    "-Wall",
    "-Wextra",
    # Designated initializers leave the other fields zero on purpose.
    "-Wno-missing-field-initializers",
]

# Test code takes three times as long to compile when optimised, and gains nothing from it.
UNOPTIMISED = ["-O0", "-U_FORTIFY_SOURCE"]

# Nothing replaces a function of our libraries from outside. Unless told so, gcc inlines none that
# is exported, and calls each through a table.
DIRECT_CALLS = ["-fno-semantic-interposition", "-fno-plt"]

# Before glibc 2.34 these were libraries of their own. libstdc++ refers to the first only weakly, and
# takes no locks without it.
_LIBC = ["-Wl,--push-state,--no-as-needed,-lpthread,--pop-state", "-ldl", "-lrt"]

# For code that takes enumerations from C, which may pass any number and must get an error for it,
# and for the tests that pass such numbers.
UNCHECKED_ENUMS = ["-fno-sanitize=enum"]

# `#line` makes messages and debuggers name the true place, and ci/lint reads it too. At `#undef`
# clang-tidy forgets which headers it has seen, so that each source may include its own.
_JOIN = r"""for source in $(SRCS); do
  printf '#undef FAUXBAND_NEXT_SOURCE\n#line 1 "%s"\n' "$$source"
  cat "$$source"
done >$@"""

def _when_quick(values, otherwise = []):
    return select({str(Label("//bazel:quick")): values, "//conditions:default": otherwise})

def _as_one_unit(name, srcs, testonly):
    """`srcs`, with its C++ sources joined into one under --config=quick.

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
        tags = ["manual"],
        testonly = testonly,
        visibility = ["//visibility:private"],
    )
    return _when_quick([unit], sources) + [source for source in srcs if source not in sources]

def _compiled(name, srcs, copts, deps, testonly):
    """The attributes that say how a target is compiled. Its sources are all C, or all C++."""
    if [source for source in srcs if source.endswith(".cc")]:
        header = Label("//bazel:test_libraries" if "-O0" in copts else "//bazel:libraries")
        copts = LANGUAGE + copts + _when_quick(start_with_header(header))
        deps = deps + _when_quick([str(header)])
    return {"copts": _WARNINGS + copts, "deps": deps, "srcs": _as_one_unit(name, srcs, testonly)}

def faux_library(name, srcs = [], copts = [], deps = [], testonly = False, **kwargs):
    copts = (UNOPTIMISED if testonly else DIRECT_CALLS) + copts
    kwargs.update(_compiled(name, srcs, copts, deps, testonly))
    cc_library(name = name, linkstatic = True, testonly = testonly, **kwargs)

def faux_binary(name, srcs = [], copts = [], deps = [], linkopts = [], **kwargs):
    kwargs.update(_compiled(name, srcs, copts, deps, kwargs.get("testonly")))
    cc_binary(name = name, linkopts = linkopts + _LIBC, **kwargs)

def faux_test(name, srcs = None, copts = [], deps = [], linkopts = [], size = "small", **kwargs):
    """A GoogleTest program, by default from NAME.cc."""
    deps = deps + ["@com_google_googletest//:gtest_main"]
    kwargs.update(_compiled(name, srcs or [name + ".cc"], UNOPTIMISED + copts, deps, True))
    cc_test(name = name, size = size, linkopts = linkopts + _LIBC, **kwargs)

def faux_shared_library(name, version_script, copts = [], deps = [], linkopts = [], **kwargs):
    """A shared library whose soname is `name` and which exports what `version_script` lists.

    Its entry points must be in `srcs`, or in a dependency that sets `alwayslink`.
    """
    faux_binary(
        name = name,
        copts = DIRECT_CALLS + copts,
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
