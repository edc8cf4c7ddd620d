load("//bazel:cc.bzl", "faux_test")

# ci/fuzz builds the same sources with clang and libFuzzer.
faux_test(
    name = "seeds_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = glob(["seeds/**"]),
    deps = [
        "//base:os",
        "//base:split_mix",
        "//emu:fabric",
        "//emu/dma",
        "//emu/faults:rules",
        "//emu/profile:import",
        "//emu/profile:load",
        "//emu/topology:load",
        "//registry:dat_conf",
        "@com_google_absl//absl/strings",
    ],
)
