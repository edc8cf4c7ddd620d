#!/usr/bin/env bash
# Holds libdaplverbs.so.2, on the drop-in libraries, to the DAT suite: dat_suite_test.sh PROFILE
set -euo pipefail

export DAT_OVERRIDE=$TEST_TMPDIR/dat.conf
for safety in nonthreadsafe threadsafe; do
  echo "verbs u2.0 $safety default libdaplverbs.so.2 fauxband.0.1 \"faux0 1\" \"\""
done >"$DAT_OVERRIDE"

# Without a fabric, each case has an emulator in its own process. No emulated device has the
# unreachable address, and nothing is sent to it.
exec prefix/bin/fauxband run --profile "$1" -- env -u FAUXBAND_FABRIC \
  prefix/bin/fauxband conform --ia verbs --strict --unreachable 198.51.100.77 \
  --expect tests/dropin/dat_suite.expect --junit "$XML_OUTPUT_FILE"
