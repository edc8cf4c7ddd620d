#!/usr/bin/env bash
# The adapter's rules and the tests of this checkout must account for each other.
set -euo pipefail
tests/rules/check.sh "$(dirname "$(realpath WORKSPACE)")"
