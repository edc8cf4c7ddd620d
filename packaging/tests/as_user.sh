#!/usr/bin/env bash
# as_user.sh STAGE PREFIX "CHECK...": uses one installation as its manual says to.
set -euo pipefail
stage=$1 prefix=$2
manual=$prefix/share/doc/fauxband

fail() { echo "$*" >&2 && exit 1; }

# expect REGEX COMMAND...: it must succeed, and print a line that matches.
expect() {
  local output
  output=$("${@:2}") || fail "$output"$'\n'"failed: ${*:2}"
  grep -qE -- "$1" <<<"$output" || fail "$output"$'\n'"no line of \`${*:2}\` matches: $1"
}

# Prints "COMMAND OPTION" for each option that a command's help text lists.
all_options() {
  local command
  for command in $(fauxband --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
    fauxband "$command" --help | sed -n "s/^  \(-., \?\)\?\(--[a-z-]*\).*/$command \2/p"
  done | grep -v -e --help
}

check_command() {
  local list
  for list in "$stage"/abi/*.txt; do
    expect . find "$prefix/lib/fauxband" -name "$(basename "$list" .txt)"
  done
  [[ $(command -v fauxband) == "$prefix/bin/fauxband" ]] || fail "another fauxband is in the PATH"
  expect '^[1-9][0-9]* passed, 0 failed, 0 skipped$' fauxband conform
  expect faux1 fauxband run -- ibv_devices
  expect libdaplfaux fauxband doctor lines
  ! ibv_devices 2>&1 | grep faux || fail "the emulator is there without fauxband run"
  ! ldd "$prefix"/lib/fauxband/*.so.* | grep 'not found' || fail "a library is missing"
}

check_notices() {
  expect 'Apache License' cat "$manual/LICENSE"
  expect 'Apache License' cat "$manual"/notices/libabs*
  expect 'Mark Gillard' cat "$manual"/notices/*tomlplusplus*
  expect 'GENERAL PUBLIC LICENSE|GPL' cat "$manual"/notices/*elf*
}

check_manual() {
  local command option
  MANWIDTH=1000 man --warnings fauxband >page 2>warnings
  [[ ! -s warnings ]] || fail "$(<warnings)"
  all_options >options
  while read -r command option; do
    expect "^ +(-., )?$option( |$)" sed -n "/^   $command\$/,/^   [a-z]/p" page
    grep -qE -- "(\`|fauxband .*)$option\b" "$manual"/docs/*.md || fail "docs/ lacks $command $option"
  done <options
}

# Prints bash's completions for the last of the words.
complete_in_bash() {
  # shellcheck source=/dev/null
  source "$prefix/share/bash-completion/completions/fauxband"
  # shellcheck disable=SC2034 # The completion reads it.
  COMP_WORDS=(fauxband "$@") COMP_CWORD=$#
  set +eu
  _fauxband
  echo "${COMPREPLY[*]}"
}

check_completion() {
  local command option
  touch mine.toml
  expect '^conform$' complete_in_bash co
  expect '^add list remove clear$' complete_in_bash fault ''
  expect '^minimal mine.toml$' complete_in_bash run --check --profile m
  expect '^all verbs none$' complete_in_bash run --preload =
  expect '^ibv_devinfo' complete_in_bash run --seed 3 -- ibv_devin
  all_options >options
  while read -r command option; do
    expect "(^| )$option( |$)" complete_in_bash "$command" --
  done <options
  expect '^fauxband conform $' "$stage/tests/complete.zsh" 'fauxband co'
  expect '^fauxband run --profile=tiny $' "$stage/tests/complete.zsh" 'fauxband run --profile=ti'
  expect ' -- ibv_devinfo $' "$stage/tests/complete.zsh" 'fauxband run --seed 3 -- ibv_devin'
}

# Each library, through pkg-config and through CMake. These programs need no `fauxband run`.
check_libraries() {
  cp -r "$stage/tests/consumer" .
  make -C consumer check
  cmake -S consumer -B consumer/build
  cmake --build consumer/build
  ctest --test-dir consumer/build --no-tests=error --output-on-failure
}

check_bazel_example() {
  local bazel bazel_version stub module_options options=()
  local test=(test --experimental_repository_disable_download --test_output=errors //...)
  # shellcheck source=/dev/null
  source "$stage/bazel.sh"
  # The same folder each time, so that one server does for all installations.
  mkdir -p ~/bazel && cd ~/bazel
  cp -r "$manual/examples/bazel/." "$stage/tests/consumer" .
  mv consumer/BUILD.in consumer/BUILD
  sed -i "s|\"/usr\"|\"$prefix\"|" WORKSPACE MODULE.bazel
  # Bazel would download these.
  for stub in "$stage"/stubs/*; do options+=("--override_repository=${stub##*/}=$stub"); done
  ((bazel_version < 6)) || options+=(--noenable_bzlmod)
  expect '7 tests pass' "${bazel[@]}" "${test[@]}" "${options[@]}"
  ((bazel_version >= 7)) || return 0
  # shellcheck source=packaging/tests/local_registry.sh
  source "$stage/tests/local_registry.sh"
  make_registry "$HOME/registry" "$stage/stubs" \
    "$("${bazel[@]}" info --noenable_bzlmod install_base)" MODULE.bazel
  expect '7 tests pass' "${bazel[@]}" "${test[@]}" "${module_options[@]}"
}

check_examples() {
  cp -r "$manual/examples" .
  make -C examples/dat check
  make -C examples/dat-1.2 check
  make -C examples/failover check
  cmake -S examples/cmake -B build
  cmake --build build
  ctest --test-dir build --no-tests=error --output-on-failure
  check_bazel_example
}

cd "$(mktemp -d -p ~)"
for check in $3; do
  echo "fauxband: $prefix: $check" >&2
  # Not as a condition, where errors would not end it.
  ("check_$check") &>log &
  wait $! || fail "$(<log)"
done
