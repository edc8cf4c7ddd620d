"""Runs the generator of the manual page and the completions."""

def _generated_file(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".txt")
    ctx.actions.run(
        executable = ctx.executable._generate,
        arguments = [file.path for file in [output] + ctx.files.templates],
        inputs = ctx.files.templates,
        outputs = [output],
        mnemonic = "Manual",
    )
    return [DefaultInfo(files = depset([output]), runfiles = ctx.runfiles([output]))]

generated_file = rule(
    doc = "NAME.txt: `templates` joined, with their placeholders filled in.",
    implementation = _generated_file,
    attrs = {
        "templates": attr.label_list(allow_files = True),
        # In the execution configuration, Bazel would compile the command and its libraries again.
        "_generate": attr.label(default = ":generate", executable = True, cfg = "target"),
    },
)
