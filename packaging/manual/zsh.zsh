_fauxband() {
  local -a reply choices before=("${(@)words[2,CURRENT-1]}")
  local used
  if [[ $PREFIX == --*=* ]]; then
    before+=("${PREFIX%%=*}")
    compset -P 1 '*='
  fi
  _fauxband_next "$PREFIX" "${before[@]}"
  if [[ $reply == '<command>' ]]; then
    shift $((used + 1)) words
    ((CURRENT -= used + 1))
    _normal
    return
  fi
  choices=(${reply:#\<*\>})
  _describe argument choices
  ((${reply[(Ie)<file>]})) && _files
  ((${reply[(Ie)<folder>]})) && _directories
  ((compstate[nmatches]))
}

_fauxband "$@"
