# shellcheck shell=bash
_fauxband() {
  local current=${COMP_WORDS[COMP_CWORD]} reply used choice
  [[ $current != = ]] || current=''
  _fauxband_next "$current" "${COMP_WORDS[@]:1:COMP_CWORD-1}"
  COMPREPLY=()
  for choice in "${reply[@]%%:*}"; do
    case $choice in
      '<command>')
        if declare -F _command_offset >/dev/null; then
          _command_offset $((used + 1))
        elif ((used + 1 == COMP_CWORD)); then
          _fauxband_add -c
        else
          _fauxband_add -f
        fi
        ;;
      '<file>') _fauxband_add -f ;;
      '<folder>') _fauxband_add -d ;;
      "$current"*) COMPREPLY+=("$choice") ;;
    esac
  done
}

# Adds the paths that this option of compgen gives.
_fauxband_add() {
  compopt -o filenames 2>/dev/null
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$1" -- "$current")
}

complete -F _fauxband fauxband
