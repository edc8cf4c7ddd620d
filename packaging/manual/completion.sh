# shellcheck shell=bash
# @TABLES@

# _fauxband_next CURRENT WORD...: sets `reply` to what may follow the words, and `used` to how many
# of them are fauxband's own. This is in the language that bash and zsh share.
_fauxband_next() {
  # `place` is the command and its action, such as "fault add". `count` counts their operands.
  local current=$1 place='' count=0 option='' word
  shift
  used=0
  for word in "$@"; do
    if [[ -n $option ]]; then
      # bash makes three words of --NAME=VALUE.
      [[ $word == = ]] || option=''
    elif [[ $word == -?* ]]; then
      if _fauxband_values "$place $word"; then option=$word; fi
    elif _fauxband_operands "$place $count" && [[ ${reply[*]} == '<command>' ]]; then
      return
    elif ((count == 0)) && _fauxband_options "${place:+$place }$word"; then
      place=${place:+$place }$word
    else
      count=$((count + 1))
    fi
    used=$((used + 1))
  done
  reply=()
  if [[ -n $option ]]; then
    _fauxband_values "$place $option"
  elif [[ $current == -* ]] || ! _fauxband_operands "$place $count"; then
    _fauxband_options "$place"
  fi
}

