#!/bin/sh
# One rank of gloo_allreduce on each of three hosts: gloo.sh [destroy]
set -e
store=$(mktemp -d)
trap 'rm -r "$store"' EXIT

for rank in 0 1 2; do
  fauxband on host$rank -- ./gloo_allreduce $rank 3 "$store" "$@" &
  ranks="$ranks $!"
done
for pid in $ranks; do wait "$pid"; done
