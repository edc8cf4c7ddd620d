load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//bazel:cc.bzl", "UNOPTIMISED", "faux_binary")
load("//bazel:prefix.bzl", "installed_files")
load(":generated_file.bzl", "generated_file")

installed_files(
    name = "install",
    files = {
        ":bash": "share/bash-completion/completions/fauxband",
        ":man": "share/man/man1/fauxband.1",
        ":zsh": "share/zsh/site-functions/_fauxband",
    },
    visibility = ["//:__pkg__"],
)

faux_binary(
    name = "generate",
    srcs = [
        "completion_tables.cc",
        "completion_tables.h",
        "generate.cc",
        "man_page.cc",
        "man_page.h",
    ],
    copts = UNOPTIMISED,
    deps = [
        "//base:os",
        "//base:status",
        "//base/command_line:command",
        "//cli:commands",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

generated_file(
    name = "man",
    templates = ["fauxband.1.in"],
)

generated_file(
    name = "bash",
    templates = [
        "completion.sh",
        "bash.sh",
    ],
)

generated_file(
    name = "zsh",
    templates = [
        "zsh_header.zsh",
        "completion.sh",
        "zsh.zsh",
    ],
)

sh_test(
    name = "manual_test",
    size = "small",
    srcs = ["manual_test.sh"],
    data = [
        ":bash",
        ":man",
    ],
)
