#!/usr/bin/env bash
# The command and the Bazel module have the same version.
set -euo pipefail

version=$(prefix/bin/fauxband --version)
grep -x "    version = \"${version#* }\"," MODULE.bazel
