load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//bazel:cc.bzl", "UNOPTIMISED", "faux_binary", "faux_test")
load("//bazel:prefix.bzl", "installed_files")

exports_files(["random_profile.sh"])

installed_files(
    name = "install",
    files = {":fauxband-conformance": "lib/fauxband/"},
    visibility = ["//:__subpackages__"],
)

faux_binary(
    name = "fauxband-conformance",
    srcs = ["main.cc"],
    copts = UNOPTIMISED,
    # Our libdat2.so.2 lies beside it. The reference one lacks nine of the calls.
    linkopts = ["-Wl,--disable-new-dtags,-rpath,$$ORIGIN"],
    deps = [
        "//conformance/cases",
        "//conformance/fixture",
        "//conformance/runner",
        "@com_google_absl//absl/strings",
    ],
)

faux_test(
    name = "coverage_test",
    deps = [
        "//conformance/cases",
        "//conformance/rules",
        "//conformance/runner",
    ],
)

[
    sh_test(
        name = name + "_test",
        size = "medium",
        srcs = ["emulator_test.sh"],
        args = args,
        data = ["//:prefix"],
        tags = tags,
    )
    for name, args, tags in [
        # Under ThreadSanitizer too: many cases besides Threads.* wait in a second thread.
        (
            "default",
            ["none"],
            ["threaded"],
        ),
        (
            "roce",
            [
                "none",
                "--profile=roce",
            ],
            [],
        ),
        (
            "tiny",
            [
                "none",
                "--profile=tiny",
            ],
            [],
        ),
        (
            "minimal",
            [
                "'max_rmrs|DAT_IB_'",
                "--profile=minimal",
            ],
            [],
        ),
    ]
]

faux_test(
    name = "reference_registry_test",
    data = ["//:prefix"],
    # The reference registry leaks what it reads from dat.conf.
    tags = ["uninstrumented"],
    deps = [
        "//base/testing",
        "//include/dat2",
        "//include/fauxband",
    ],
)
