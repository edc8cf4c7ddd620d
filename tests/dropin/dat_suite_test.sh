#!/usr/bin/env bash
# Holds one of our providers to the DAT suite: dat_suite_test.sh faux|verbs PROFILE|SEED
#
# The verbs provider runs on the drop-in libraries. A seed stands for a random profile.
set -euo pipefail
backend=$1 profile=$2

if [[ $profile == +([0-9]) ]]; then
  profile=$TEST_TMPDIR/random.toml
  conformance/random_profile.sh "$2" | tee "$profile"
fi

export DAT_OVERRIDE=$TEST_TMPDIR/dat.conf
for safety in nonthreadsafe threadsafe; do
  echo "ours u2.0 $safety default libdapl$backend.so.2 fauxband.0.1 \"faux0 1\" \"\""
done >"$DAT_OVERRIDE"

expectations=$TEST_TMPDIR/expect
{
  [[ $backend == faux || $profile == iwarp ]] || cat tests/dropin/dat_suite.expect
  [[ $backend == faux || $profile != minimal ]] || cat tests/dropin/dat_suite_minimal.expect
} >"$expectations"

# Without a fabric, each case has an emulator in its own process. No emulated device has the
# unreachable address, and nothing is sent to it.
exec prefix/bin/fauxband run --profile "$profile" -- env -u FAUXBAND_FABRIC \
  prefix/bin/fauxband conform --ia ours --strict --unreachable 198.51.100.77 \
  --expect "$expectations" --junit "$XML_OUTPUT_FILE"
