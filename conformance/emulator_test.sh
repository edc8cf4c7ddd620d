#!/usr/bin/env bash
# Holds our provider to every case, advisory ones and subtypes included.
#
# usage: emulator_test.sh SKIPS [OPTION OF fauxband conform...]
# SKIPS is "none", or a pattern that the reason for every skip must match.
set -euo pipefail

output=$TEST_TMPDIR/output
prefix/bin/fauxband conform --strict --subtypes --junit "$XML_OUTPUT_FILE" "${@:2}" | tee "$output"

allowed=$1
[[ $allowed != none ]] || allowed='^$'
if sed -n 's/^skipped [^:]*: //p' "$output" | grep -Ev "$allowed"; then
  echo "cases were skipped for the reasons above"
  exit 1
fi
