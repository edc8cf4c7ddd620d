#!/usr/bin/env bash
# Runs the stress tests on an installed tree: run.sh PREFIX PROGRAM [GOOGLETEST_OPTION...]
STRESS_FAUXBAND=$(realpath "$1/bin/fauxband") || exit
# The tests mount a /dev/shm of their own, which must not hide the folder of this run.
export STRESS_FAUXBAND TMPDIR=${TMPDIR:-/tmp}
exec "$STRESS_FAUXBAND" run --preload verbs -- "${@:2}"
