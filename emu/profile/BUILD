load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = [
    "//emu:above_topology",
    "//emu/topology:__pkg__",
])

faux_library(
    name = "profile",
    hdrs = [
        "link_rates.h",
        "profile.h",
    ],
)

genrule(
    name = "builtin_profiles",
    srcs = glob(["builtin/*.toml"]),
    outs = ["builtin_profiles.inc"],
    cmd = "$(location embed_profiles.sh) $(SRCS) >$@",
    tools = ["embed_profiles.sh"],
)

faux_library(
    name = "keys",
    srcs = ["keys.cc"],
    hdrs = ["keys.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":profile",
        "@com_google_absl//absl/strings",
    ],
)

faux_library(
    name = "load",
    srcs = [
        "builtin_profiles.inc",
        "load.cc",
        "toml_file.cc",
    ],
    hdrs = [
        "load.h",
        "toml_file.h",
    ],
    deps = [
        ":keys",
        ":profile",
        "//base:os",
        "//base:spelling",
        "//base:status",
        "@com_google_absl//absl/strings",
        "@tomlplusplus",
    ],
)

faux_library(
    name = "format",
    srcs = ["format.cc"],
    hdrs = ["format.h"],
    deps = [
        ":keys",
        ":profile",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

faux_library(
    name = "import",
    srcs = [
        "devinfo.cc",
        "devinfo.h",
        "import.cc",
    ],
    hdrs = ["import.h"],
    deps = [
        ":format",
        ":keys",
        ":load",
        "//base:newer_verbs",
        "//base:os",
        "//base:status",
        "@com_google_absl//absl/strings",
    ],
)

faux_test(
    name = "profile_test",
    srcs = [
        "import_test.cc",
        "load_test.cc",
    ],
    deps = [
        ":format",
        ":import",
        ":load",
        "//base/testing",
    ],
)
