#!/usr/bin/env bash
# Holds the emulator to every rule: emulator_test.sh PROFILE
exec prefix/bin/fauxband run --profile "$1" -- conformance/verbs/rules
