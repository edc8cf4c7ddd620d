#!/usr/bin/env bash
# What the benchmarks count, which does not depend on the machine or on its load.
set -euo pipefail
export PATH=$PWD/prefix/bin:$PWD/bench/programs/bin:$PATH TMPDIR=$TEST_TMPDIR

# expect FIGURE CONDITION ARGUMENT...: the arguments are those of `fauxband run`.
expect() {
  echo "expecting $1 $2 of: ${*:3}"
  timeout 120 fauxband run "${@:3}" |
    awk -v figure="$1" '{ print } $1 == figure && $2 '"$2"' { met = 1 } END { exit !met }'
}

expect allocations '== 0' -- verbs_load pairs 1 0.1
expect allocations '== 0' -- dat_pingpong faux0 dequeue 0.1
expect allocations '== 0' -- dat_pingpong faux0 wait 0.1
# A trace allocates, which shows that the count reaches into the libraries.
expect allocations '> 0' --trace "$TEST_TMPDIR/trace" -- verbs_load pairs 1 0.01

expect qp_bytes '<= 4096' -- verbs_load objects 10000 100000
expect messages '> 0' -- verbs_load mesh 64
expect turns '== 100' -- verbs_load turns 100
expect register '> 0' -- verbs_load mappings 100
expect post '> 0' -- verbs_load blocked 100
expect close '> 0' -- cm_connections 2000
expect close '> 0' -- dat_connections faux0 2000
