"""Lays build outputs out as they are installed, so tests run the tree that users get."""

_PlacesInfo = provider("Where files go.", fields = {"places": "Path in the prefix to its File."})

def _installed_files(ctx):
    places = {}
    for target, path in ctx.attr.files.items():
        executable = target[DefaultInfo].files_to_run.executable
        for file in [executable] if executable else target.files.to_list():
            places[path + file.basename if path.endswith("/") else path] = file
    return [_PlacesInfo(places = places)]

installed_files = rule(
    doc = "Maps targets to paths in the prefix. A path that ends in / is a folder.",
    implementation = _installed_files,
    attrs = {"files": attr.label_keyed_string_dict(allow_files = True)},
)

def _prefix(ctx):
    outputs = []
    for part in ctx.attr.parts:
        for path, file in part[_PlacesInfo].places.items():
            output = ctx.actions.declare_file(ctx.label.name + "/" + path)

            # Copies, not links: programs and libraries find each other from their real paths.
            ctx.actions.run_shell(
                inputs = [file],
                outputs = [output],
                command = 'cp -L "$1" "$2"',
                arguments = [file.path, output.path],
                mnemonic = "Stage",
                execution_requirements = {"no-cache": "1"},
            )
            outputs.append(output)
    return [DefaultInfo(files = depset(outputs), runfiles = ctx.runfiles(outputs))]

prefix = rule(
    doc = "A folder named like the target, holding every file of `parts`.",
    implementation = _prefix,
    attrs = {"parts": attr.label_list(providers = [_PlacesInfo])},
)
