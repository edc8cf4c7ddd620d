# The COMMANDS section of the manual page, from the lines of describe.sh.

function roff(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  gsub(/'/, "\\(aq", text)
  gsub(/`/, "\\(ga", text)
  return "\\&" text
}

BEGIN { FS = "\t" }
$1 == "command" { print ".SS " $2 }
$1 == "usage" { print (last == "usage" ? ".br" : ".PP") "\n\\fB" roff($3) "\\fR" }
$1 == "text" && $3 == "" { last = ""; next }
$1 == "text" && match($3, /^  [a-z]+  +/) {
  split($3, words, " ")
  print ".TP\n\\fB" words[1] "\\fR\n" roff(substr($3, RLENGTH + 1))
  last = "text"
  next
}
$1 == "text" {
  sub(/^ +/, "", $3)
  print (last == "text" ? "" : ".PP\n") roff($3)
}
$1 == "option" {
  print ".TP\n\\fB" roff($3) "\\fR" ($4 == "" ? "" : " \\fI" roff($4) "\\fR")
  print roff($6) ($5 == "" ? "" : " [\\fB" $5 "\\fR]")
}
$1 != "action" { last = $1 }
