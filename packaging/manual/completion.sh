# shellcheck shell=bash
# _fauxband_next CURRENT WORD...: sets `reply` to what may follow the words, and `used` to how many
# of them are fauxband's own. This is in the language that bash and zsh share.
_fauxband_next() {
  local current=$1 command='' operands='' option='' word
  shift
  used=0
  for word in "$@"; do
    if [[ -n $option ]]; then
      # bash makes three words of --NAME=VALUE.
      [[ $word == = ]] || option=''
    elif [[ $word == -* ]]; then
      if _fauxband_values "$command $word"; then option=$word; fi
    elif _fauxband_operands "$operands" && [[ ${reply[*]} == '<command>' ]]; then
      return
    else
      operands+=${operands:+ }$word
      command=${command:-$word}
    fi
    used=$((used + 1))
  done
  reply=()
  if [[ -n $option ]]; then
    _fauxband_values "$command $option"
  elif [[ $current == -* ]] || ! _fauxband_operands "$operands"; then
    _fauxband_options "$command"
  fi
}

