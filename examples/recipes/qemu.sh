#!/bin/bash
# Migrates a guest with no disk and no network card from host0 to host1, through QEMU's monitors.
# shellcheck disable=SC2094 # Each monitor is asked until its log has the answer.
set -euo pipefail
guest=(qemu-system-x86_64 -m 16 -nodefaults -nic none -display none -monitor stdio -S)
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT

# ask_until LOG QUESTION ANSWER
ask_until() {
  until grep -qsE "$3" "$1"; do echo "$2" && sleep 0.1; done
}

{
  echo migrate_incoming rdma:127.0.1.1:4444
  ask_until target.log 'info migrate' 'Migration status: (completed|failed)'
  echo quit
} | fauxband on host1 -- "${guest[@]}" -incoming defer >target.log &

{
  # The target answers its first question only after it has begun to listen.
  ask_until target.log '' 'globals:'
  echo migrate -d rdma:127.0.1.1:4444
  ask_until source.log 'info migrate' 'Migration status: (completed|failed)'
  echo quit
} | "${guest[@]}" >source.log
grep -m 1 'Migration status: completed' source.log
wait $!
