#!/usr/bin/env bash
# A code block that follows "<!-- from PATH -->" must be in that file, which is compiled and run.
set -euo pipefail

status=0 excerpts=0
while IFS=: read -r page line marker; do
  read -r _ _ source _ <<<"$marker"
  excerpt=$(sed -n "$((line + 2)),/^\`\`\`/p" "$page" | sed '$d')
  excerpts=$((excerpts + 1))
  if [[ -z $excerpt || $(cat "$source") != *"$excerpt"* ]]; then
    echo "$page:$line: this block is not in $source"
    status=1
  fi
done < <(grep -Hn '^<!-- from ' docs/*.md)
((excerpts > 0)) && exit "$status"
