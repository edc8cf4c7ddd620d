"""A repository whose targets are libraries installed on the system."""

_HEAD = 'load("@rules_cc//cc:defs.bzl", "cc_library")\n'

_TARGET = """
cc_library(
    name = "{name}",
    defines = {defines},
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
)
"""

def _flags(ctx, option, modules):
    result = ctx.execute(["pkg-config", option] + modules)
    if result.return_code != 0:
        fail("pkg-config cannot find {}; ci/test installs it.\n{}".format(modules, result.stderr))
    return [flag for flag in result.stdout.strip().split(" ") if flag]

def _pkg_config_repository(ctx):
    if ctx.attr.check:
        result = ctx.execute([ctx.path(ctx.attr.check)])
        if result.return_code != 0:
            fail(result.stderr)
    packages = {"": _HEAD}
    for label, modules in ctx.attr.targets.items():
        package, name = label.split(":")
        cflags = _flags(ctx, "--cflags", modules)
        packages[package] = packages.get(package, _HEAD) + _TARGET.format(
            name = name,
            defines = [flag[2:] for flag in cflags if flag.startswith("-D")],
            linkopts = _flags(ctx, "--libs", modules),
        )
    for package, content in packages.items():
        ctx.file(package + "/BUILD" if package else "BUILD", content)

pkg_config_repository = repository_rule(
    implementation = _pkg_config_repository,
    attrs = {
        "check": attr.label(doc = "A script that must succeed first."),
        "targets": attr.string_list_dict(doc = "PACKAGE:NAME to its pkg-config modules."),
    },
    environ = ["CC", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_PATH"],
    local = True,
)
