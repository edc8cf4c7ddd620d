#!/usr/bin/env bash
# Run as: fauxband run --hosts 3 --timeout 1m -- bash failover_test.sh ./node
set -euo pipefail
program=$1 outputs=() pids=()
trap 'kill "${pids[@]}"; wait "${pids[@]}" || true' EXIT

# expect NODE LINE: waits for the node's next line, which must be this one.
expect() {
  local line
  read -r -u "${outputs[$1]}" line || line='nothing more'
  echo "node $1: $line"
  [[ $line == "$2" ]] || { echo "FAILED: expected \"$2\"" && exit 1; }
}

for node in 0 1 2; do
  exec {output}< <(exec fauxband on "host$node" -- "$program" "$node" 127.0.{0,1,2}.1)
  outputs[node]=$output pids[node]=$!
  expect "$node" listening
done
for node in 0 1 2; do expect "$node" 'leader 0, reaches 0 1 2'; done

# Node 2 still reaches the leader, so node 1 must not take over.
fauxband fault add 'partition from=host0 to=host1; partition from=host1 to=host0'
expect 0 'leader 0, reaches 0 2'
expect 1 'leader 0, reaches 1 2'

# Now it must, though nobody tells it that the leader has gone.
fauxband fault add crash host=host0
unset 'pids[0]'
expect 1 'leader 1, reaches 1 2'
expect 2 'leader 1, reaches 1 2'
echo PASSED
