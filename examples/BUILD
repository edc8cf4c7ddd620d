load("//bazel:cc.bzl", "faux_binary")

exports_files(["lost_wakeup.c"])

faux_binary(
    name = "lost_wakeup",
    srcs = ["lost_wakeup.c"],
    visibility = ["//e2e:__pkg__"],
    deps = ["@rdma_core//:ibverbs"],
)
