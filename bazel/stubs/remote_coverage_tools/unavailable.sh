#!/bin/sh
echo "bazel coverage needs tools that this offline workspace does not fetch" >&2
exit 1
