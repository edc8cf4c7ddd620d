load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//bazel:cc.bzl", "faux_binary", "faux_test")

package(default_testonly = True)

# The libraries' own behaviour, with their code linked in.
faux_test(
    name = "libraries_test",
    srcs = [
        "cards_test.cc",
        "cm_test.cc",
        "findings_test.cc",
        "iwarp_test.cc",
        "newer_verbs_test.cc",
        "outages_test.cc",
        "verbs_test.cc",
    ],
    tags = ["threaded"],
    deps = [
        "//base:newer_verbs",
        "//base:os",
        "//base:thread_state",
        "//base/testing",
        "//conformance/verbs:fixture",
        "//dropin/cm",
        "//dropin/verbs",
        "//emu",
        "//include/fauxband:gtest",
    ],
)

faux_test(
    name = "stock_programs_test",
    size = "medium",
    data = [
        "pyverbs-must-pass.txt",
        "//:prefix",
        "//examples:recipes/iser.sh",
        "//examples:stock-programs.supp",
    ],
    tags = [
        # A network of its own, with only loopback: the programs listen on fixed TCP ports.
        "block-network",
        "uninstrumented",
    ],
    deps = [
        "//tests/e2e:fabric_fixture",
        "@com_google_absl//absl/strings",
    ],
)

# Name, compiler options and linker options.
_PROBES = [
    ("plain", "", ""),
    ("asan", "-fsanitize=address,undefined", "-fsanitize=address,undefined"),
    ("tsan", "-fsanitize=thread", "-fsanitize=thread"),
    ("rpath", "", "-Wl,--disable-new-dtags,-rpath,."),
    ("vendor", "-DWITH_VENDOR_LIBRARIES", "-lmlx5 -lefa"),
]

[
    faux_binary(
        name = name + "_probe",
        srcs = ["probe.c"],
        copts = [copts] if copts else [],
        linkopts = ["-pthread " + linkopts],
        deps = [
            "@rdma_core//:ibverbs",
            "@rdma_core//:rdmacm",
        ],
    )
    for name, copts, linkopts in _PROBES
]

faux_binary(
    name = "dlerror_probe",
    srcs = ["dlerror_probe.c"],
    copts = ["-D_GNU_SOURCE"],
    deps = ["@rdma_core//:ibverbs"],
)

faux_binary(
    name = "dlopen_probe",
    srcs = ["dlopen_probe.c"],
    copts = ["-D_GNU_SOURCE"],
)

faux_test(
    name = "sysfs_test",
    data = ["//:prefix"],
    tags = ["uninstrumented"],
    deps = ["//tests/e2e:fabric_fixture"],
)

faux_test(
    name = "linking_test",
    data = [name + "_probe" for name, _, _ in _PROBES] + [
        ":dlerror_probe",
        ":dlopen_probe",
        "//:prefix",
    ],
    tags = ["uninstrumented"],
    deps = ["//tests/e2e:fabric_fixture"],
)

# //conformance has the emulated provider on these four.
_FIRST_PROFILES = [
    "default",
    "roce",
    "tiny",
    "minimal",
]

# A number is the seed of a random profile.
_OTHER_PROFILES = [
    "connectx3",
    "connectx6",
    "connectx6-roce",
    "e810",
    "iwarp",
    "1",
    "2",
]

[
    sh_test(
        name = "dat_suite_{}_{}_test".format(backend, profile),
        size = "medium",
        srcs = ["dat_suite_test.sh"],
        args = [
            backend,
            profile,
        ],
        data = [
            "dat_suite.expect",
            "dat_suite_minimal.expect",
            "//:prefix",
            "//conformance:random_profile.sh",
        ],
        tags = [] if profile == "default" else ["uninstrumented"],
    )
    for backend, profiles in [
        (
            "verbs",
            _FIRST_PROFILES + _OTHER_PROFILES,
        ),
        ("faux", _OTHER_PROFILES),
    ]
    for profile in profiles
]
