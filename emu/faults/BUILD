load("//bazel:cc.bzl", "faux_library", "faux_test")

package(default_visibility = ["//emu:above_faults"])

# What the fauxband command shares with the emulator.
faux_library(
    name = "rules",
    srcs = [
        "live_rules.cc",
        "outage.cc",
        "place.cc",
        "power.cc",
        "rule.cc",
        "tally.cc",
    ],
    hdrs = [
        "jitter_effects.h",
        "kinds.h",
        "live_rules.h",
        "outage.h",
        "place.h",
        "power.h",
        "rule.h",
        "rule_state.h",
        "tally.h",
    ],
    deps = [
        "//base:duration",
        "//base:os",
        "//base:spelling",
        "//base:status",
        "//base:verbs_names",
        "//emu/topology",
        "@com_google_absl//absl/strings",
    ],
)

faux_library(
    name = "faults",
    srcs = [
        "ending.cc",
        "faults.cc",
        "injector.cc",
        "injector_connections.cc",
        "injector_jitter.cc",
        "injector_outages.cc",
        "injector_packets.cc",
        "packet_filter.cc",
        "placement.cc",
        "poison.cc",
        "trigger.cc",
    ],
    hdrs = [
        "ending.h",
        "faults.h",
        "injector.h",
        "packet_filter.h",
        "placement.h",
        "poison.h",
        "trigger.h",
    ],
    deps = [
        ":rules",
        "//base:crash_signals",
        "//base:mappings",
        "//base:split_mix",
        "//emu/cm",
        "//emu/hca",
        "//emu/wire",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
    alwayslink = True,
)

faux_test(
    name = "faults_test",
    srcs = [
        "cluster_test.cc",
        "injector_test.cc",
        "ordering_test.cc",
        "rule_test.cc",
        "soak_test.cc",
    ],
    deps = ["//emu/testing"],
)
