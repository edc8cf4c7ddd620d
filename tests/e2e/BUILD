load("//bazel:cc.bzl", "faux_binary", "faux_library", "faux_test")

package(default_testonly = True)

faux_library(
    name = "fabric_fixture",
    testonly = True,
    srcs = [
        "fabric_fixture.cc",
        "program.cc",
    ],
    hdrs = [
        "fabric_fixture.h",
        "program.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//base:os",
        "//cli/testing:installed_test",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

faux_test(
    name = "dat_programs_test",
    size = "medium",
    data = ["//:prefix"],
    tags = [
        # A network of its own, with only loopback: the programs listen on a fixed TCP port.
        "block-network",
        "uninstrumented",
    ],
    deps = [":fabric_fixture"],
)

faux_binary(
    name = "peer",
    srcs = ["peer.c"],
    # LD_LIBRARY_PATH outranks this kind of search path, so the installed libraries are used.
    linkopts = ["-Wl,--enable-new-dtags"],
    deps = ["//registry/dat1:libdat"],
)

faux_test(
    name = "peers_test",
    size = "medium",
    data = [
        ":peer",
        "//:prefix",
    ],
    tags = ["block-network"],
    deps = [":fabric_fixture"],
)

faux_test(
    name = "faults_test",
    size = "medium",
    data = [
        "//:README.md",
        "//:prefix",
        "//docs:deterministic.md",
        "//docs:faults.md",
        "//docs:hosts.md",
        "//examples:gather.c",
        "//examples:lost_wakeup",
        "//examples:lost_wakeup.c",
    ],
    tags = [
        "block-network",
        "uninstrumented",
    ],
    deps = [":fabric_fixture"],
)

faux_test(
    name = "diagnostics_test",
    size = "medium",
    data = [
        "//:prefix",
        "//emu/checks/mistakes:dat_mistakes",
        "//emu/checks/mistakes:verbs_mistakes",
    ],
    tags = ["uninstrumented"],
    deps = [
        ":fabric_fixture",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)

faux_binary(
    name = "survivor",
    srcs = ["survivor.c"],
    deps = [
        "@rdma_core//:ibverbs",
        "@rdma_core//:rdmacm",
    ],
)

faux_test(
    name = "hosts_test",
    size = "medium",
    data = [
        ":survivor",
        "//:prefix",
        "//examples:failover/failover_test.sh",
        "//examples:failover_node",
        "//examples:hasty_failover_node",
    ],
    tags = [
        "block-network",
        "uninstrumented",
    ],
    deps = [
        ":fabric_fixture",
        "@com_google_absl//absl/strings",
    ],
)

faux_test(
    name = "wire_test",
    size = "medium",
    data = [
        ":survivor",
        "//:prefix",
        "//emu/checks/mistakes:dat_mistakes",
        "//emu/checks/mistakes:verbs_mistakes",
    ],
    tags = [
        "block-network",
        "uninstrumented",
    ],
    deps = [
        ":fabric_fixture",
        "//base:os",
        "@com_google_absl//absl/strings",
    ],
)

faux_test(
    name = "reports_test",
    size = "medium",
    data = [
        "//:prefix",
        "//emu/checks/mistakes:verbs_mistakes",
    ],
    deps = [
        "//cli/testing:installed_test",
        "@nlohmann_json//:json",
    ],
)

faux_test(
    name = "mistakes_test",
    size = "medium",
    data = [
        "//:prefix",
        "//emu/checks/mistakes:dat_mistakes",
        "//emu/checks/mistakes:dat_mistakes.c",
        "//emu/checks/mistakes:ordering_mistakes",
        "//emu/checks/mistakes:ownership_mistakes",
        "//emu/checks/mistakes:ownership_mistakes.c",
        "//emu/checks/mistakes:ownership_mistakes_with_asan",
        "//emu/checks/mistakes:ownership_mistakes_with_tsan",
        "//emu/checks/mistakes:received_bytes",
    ],
    # It has sanitized programs of its own, and Valgrind.
    tags = ["uninstrumented"],
    deps = [
        "//cli/testing:installed_test",
        "@com_google_absl//absl/strings",
    ],
)

faux_binary(
    name = "patient_poller",
    srcs = ["patient_poller.c"],
    deps = ["@rdma_core//:ibverbs"],
)

faux_test(
    name = "deterministic_test",
    size = "large",
    data = [
        ":patient_poller",
        "//:prefix",
        "//emu/checks/mistakes:ownership_mistakes_with_asan",
        "//emu/checks/mistakes:ownership_mistakes_with_tsan",
        "//emu/checks/mistakes:verbs_mistakes",
        "//examples:failover/failover_test.sh",
        "//examples:failover_node",
        "//examples:lost_wakeup",
        "//examples:stock-programs.faults",
        "//lockstep/testing:behaviours",
    ],
    tags = [
        "block-network",
        "uninstrumented",
    ],
    deps = [
        ":fabric_fixture",
        "@com_google_absl//absl/strings",
    ],
)

faux_test(
    name = "explore_test",
    size = "large",
    data = [
        ":patient_poller",
        "//:prefix",
        "//emu/checks/mistakes:cluster_mistakes",
        "//emu/checks/mistakes:dat_mistakes",
        "//emu/checks/mistakes:ordering_mistakes",
        "//emu/checks/mistakes:scheduling_mistakes",
        "//emu/checks/mistakes:verbs_mistakes",
        "//examples:lost_wakeup",
    ],
    tags = [
        "block-network",
        "uninstrumented",
    ],
    deps = [
        ":fabric_fixture",
        "@com_google_absl//absl/strings",
    ],
)
