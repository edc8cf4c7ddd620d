load(":front.bzl", "front")

front(
    name = "libibverbs.so.1",
    srcs = ["ibverbs_private.c"],
    version_script = "libibverbs.lds",
)

front(
    name = "librdmacm.so.1",
    version_script = "librdmacm.lds",
)
