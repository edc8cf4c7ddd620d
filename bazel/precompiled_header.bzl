"""A header that the compiler parses once for all the sources that start with it."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _precompile(ctx, toolchain, header, libraries):
    output = ctx.actions.declare_file(header.basename + ".gch")
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    action = {"action_name": "c++-compile", "feature_configuration": features}
    options = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        include_directories = libraries.includes,
        output_file = output.path,
        preprocessor_defines = libraries.defines,
        quote_include_directories = libraries.quote_includes,
        source_file = header.path,
        system_include_directories = libraries.system_includes,
        use_pic = True,
        user_compile_flags = options + ["-x", "c++-header"],
    )
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        inputs = depset([header], transitive = [libraries.headers, toolchain.all_files]),
        outputs = [output],
        # clang records the header's path, and each action has a sandbox of its own.
        env = dict(ctx.configuration.default_shell_env, PWD = "/proc/self/cwd"),
        mnemonic = "Precompile",
    )
    return output

def _precompiled_header(ctx):
    toolchain = find_cpp_toolchain(ctx)
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    libraries = merged.compilation_context

    # The compiler takes the compiled form from beside the header. If that form does not suit its
    # options, GCC takes the header, but clang fails unless it is told not to look.
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    ctx.actions.expand_template(template = ctx.file.src, output = header, substitutions = {})
    files = [header]
    is_clang = "clang" in toolchain.compiler + toolchain.compiler_executable
    if not is_clang or "-fno-validate-pch" in ctx.fragments.cpp.copts:
        files.append(_precompile(ctx, toolchain, header, libraries))
    own = cc_common.create_compilation_context(headers = depset(files))
    return [
        DefaultInfo(files = depset(files)),
        cc_common.merge_cc_infos(
            cc_infos = [CcInfo(compilation_context = context) for context in [own, libraries]],
        ),
    ]

precompiled_header = rule(
    doc = "`src` as NAME.h, for sources compiled with the options of `start_with_header`.",
    implementation = _precompiled_header,
    attrs = {
        "copts": attr.string_list(doc = "As those of the sources."),
        "deps": attr.label_list(providers = [CcInfo], doc = "Their headers, and not their code."),
        "src": attr.label(allow_single_file = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)

def start_with_header(label):
    """The options that have a source start with the precompiled_header of that Label."""

    # The root is empty unless another module depends on this one.
    parts = ["$(BINDIR)", label.workspace_root, label.package, label.name + ".h"]
    return ["-include", "/".join([part for part in parts if part])]
