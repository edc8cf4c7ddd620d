#!/usr/bin/env bash
# Turns a fauxband command's help texts into lines with tabs between their fields. The manual page
# and the completions are made from these, so they cannot drift from the command.
#
#   command  NAME     SUMMARY
#   profile  NAME                       a built-in profile
#   usage    COMMAND  TEXT
#   action   COMMAND  WORD              as `add` in `fauxband fault add`
#   text     COMMAND  TEXT
#   option   COMMAND  --NAME  VALUE  VARIABLE  TEXT
set -euo pipefail
fauxband=${1:?usage: describe.sh FAUXBAND}

describe_command() {
  "$fauxband" "$1" --help | awk -v OFS='\t' -v command="$1" '
    function end_option() {
      if (name != "" && name != "--help") print "option", command, name, value, variable, text
      name = value = variable = ""
    }
    /^(Usage:|      ) fauxband / {
      print "usage", command, substr($0, 8)
      word = $(/^Usage/ ? 4 : 3)
      gsub(/[][]/, "", word)
      if (word ~ /^[a-z]+$/) print "action", command, word
      next
    }
    /^Options:$/ { in_options = 1; next }
    in_options && /^  -/ {
      end_option()
      match($0, /--[a-z-]+/)
      name = substr($0, RSTART, RLENGTH)
      text = substr($0, RSTART + RLENGTH)
      if (match(text, /^ [^ ]+/)) value = substr(text, 2, RLENGTH - 1)
      sub(/^( [^ ]+( \.\.\.)?)? */, "", text)
      next
    }
    in_options && /^ +\[[A-Z_]+\]$/ { variable = substr($1, 2, length($1) - 2); next }
    in_options && /^ / { sub(/^ +/, ""); text = text " " $0; next }
    { end_option(); in_options = 0; print "text", command, $0 }
    END { end_option() }'
}

"$fauxband" profile list | awk '{ print "profile\t" $1 }'
"$fauxband" --help | sed -n '/^Commands:$/,/^$/s/^  //p' | while read -r name summary; do
  printf 'command\t%s\t%s\n' "$name" "$summary"
  describe_command "$name"
done
