#!/usr/bin/env bash
# check.sh ROOT: runs check.awk on every source and page under ROOT.
set -euo pipefail
program=$(realpath "$(dirname "${BASH_SOURCE[0]}")/check.awk")
page=docs/adapter-rules.md pending=tests/rules/pending.txt
cd "$1"

mapfile -t files < <(find . -name '.?*' -prune -o -type f -regextype egrep \
  -regex '.*\.(c|cc|h|md)' ! -path "./$page" -printf '%P\n')
awk -v page=$page -v pending=$pending -f "$program" $page $pending "${files[@]}" | sort -V
