#!/usr/bin/env bash
# Checks the generated manual page and bash completion. ci/test-package runs man and zsh on them.
set -euo pipefail
page=$PWD/packaging/manual/man.txt
# shellcheck source=/dev/null
source packaging/manual/bash.txt
cd "$TEST_TMPDIR"
mkdir -p work/net && cd work && touch mine.toml

fail() { echo "$*" >&2 && exit 1; }

# completes_to EXPECTED WORD...: bash offers exactly EXPECTED for the last of the words.
completes_to() (
  # shellcheck disable=SC2034 # The completion reads them.
  COMP_WORDS=(fauxband "${@:2}") COMP_CWORD=$(($# - 1))
  set +eu
  _fauxband
  [[ ${COMPREPLY[*]} == "$1" ]] || fail "\"${*:2}\" completes to \"${COMPREPLY[*]}\", not \"$1\""
)

# section_has COMMAND TEXT: the command's part of the page has TEXT, once its markup is removed.
section_has() {
  local section
  section=$(sed -n "/^\.SS $1\$/,/^\.S[SH] /p" "$page" | sed 's/\\f[BIR]//g; s/\\&//g; s/\\-/-/g')
  [[ $section == *"$2"* ]] || fail "the page's section on $1 lacks: $2"
}

completes_to conform co
completes_to '--version --help' --
completes_to 'add list remove clear' fault --fabric net ''
completes_to net fault add --fabric ''
completes_to 'minimal mine.toml' run --check --profile m
completes_to 'minimal mine.toml' conform --profile m
completes_to 'minimal mine.toml' profile show m
completes_to mine.toml profile import --port 1 m
completes_to '--device --port --help' profile import --
completes_to --help profile list --
completes_to '--junit --json' conform --j
completes_to 'all verbs none' run --preload =
completes_to _fauxband_next run --seed 3 -- _fauxband_n
completes_to mine.toml run cat --profile m

section_has run 'fauxband run [OPTIONS] [--] CMD [ARG...]'
section_has run $'--devices N\nHow many devices, 1 to 16 (default 2) [FAUXBAND_DEVICES]'
section_has fault $'clear\nRemoves all that were added'
section_has conform '-v, --verbose'
section_has profile '--port N'
! grep '@[A-Z]*@' "$page" || fail "a placeholder is left in the page"
