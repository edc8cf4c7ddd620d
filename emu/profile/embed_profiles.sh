#!/usr/bin/env bash
# Prints the name and text of each given profile, as C++ initialisers.
set -euo pipefail

for file; do
  printf '{"%s", R"toml(%s\n)toml"},\n' "$(basename "$file" .toml)" "$(<"$file")"
done
