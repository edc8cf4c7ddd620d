"""Runs any test under Fauxband. An installation has this file too."""

def _quoted(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _path(file):
    # With no slash, it would be looked for in the PATH.
    return "./" + file.short_path

def _fauxband_test(ctx):
    [fauxband] = [file for file in ctx.files._runtime if file.path.endswith("/bin/fauxband")]
    options = [ctx.expand_location(option, ctx.attr.data) for option in ctx.attr.options]
    words = ["env"] + [
        name + "=" + ctx.expand_location(value, ctx.attr.data)
        for name, value in ctx.attr.env.items()
    ] + [_path(fauxband), ctx.attr.command] + options + ["--", _path(ctx.executable.test)]
    script = ctx.actions.declare_file(ctx.label.name + "_under_fauxband.sh")
    text = '#!/bin/sh\nexec {} "$@"\n'.format(" ".join([_quoted(word) for word in words]))
    ctx.actions.write(script, text, is_executable = True)
    runfiles = ctx.runfiles(ctx.files._runtime + ctx.files.data + [ctx.executable.test])
    for target in [ctx.attr.test] + ctx.attr.data:
        runfiles = runfiles.merge(target[DefaultInfo].default_runfiles)
    return [DefaultInfo(executable = script, runfiles = runfiles)]

fauxband_test = rule(
    doc = "Runs `fauxband COMMAND OPTIONS -- TEST ARGS`.",
    implementation = _fauxband_test,
    attrs = {
        "command": attr.string(default = "run", values = ["run", "explore"]),
        "data": attr.label_list(allow_files = True, doc = "Files for $(rootpath) in the others."),
        "env": attr.string_dict(),
        "options": attr.string_list(doc = "Each is one word, so a fault rule needs no quotes."),
        "test": attr.label(
            allow_files = True,
            cfg = "target",
            doc = "Any program or test. Its own `args` and `env` are not taken over.",
            executable = True,
            mandatory = True,
        ),
        "_runtime": attr.label(default = Label("//:runtime")),
    },
    test = True,
)
