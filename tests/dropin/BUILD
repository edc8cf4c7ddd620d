load("//bazel:cc.bzl", "faux_binary", "faux_test")

package(default_testonly = True)

# The libraries' own behaviour, with their code linked in.
faux_test(
    name = "libraries_test",
    srcs = [
        "cm_test.cc",
        "verbs_test.cc",
    ],
    tags = ["threaded"],
    deps = [
        "//base:thread_state",
        "//base/testing",
        "//conformance/verbs:fixture",
        "//dropin/cm",
        "//dropin/verbs",
        "//emu",
    ],
)

faux_test(
    name = "stock_programs_test",
    size = "medium",
    data = [
        "pyverbs-must-pass.txt",
        "//:prefix",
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
    linkopts = ["-ldl"],
    deps = ["@rdma_core//:ibverbs"],
)

faux_binary(
    name = "dlopen_probe",
    srcs = ["dlopen_probe.c"],
    copts = ["-D_GNU_SOURCE"],
    linkopts = ["-ldl"],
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

[
    sh_test(
        name = "dat_suite_{}_test".format(profile),
        size = "medium",
        srcs = ["dat_suite_test.sh"],
        args = [profile],
        data = [
            "dat_suite.expect",
            "//:prefix",
        ],
        tags = tags,
    )
    for profile, tags in [
        ("default", []),
        (
            "roce",
            ["uninstrumented"],
        ),
    ]
]
