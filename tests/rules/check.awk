# Compares the adapter's rules with the citations of them, and prints each mismatch.
#
# The variables `page` and `pending` name two of the input files. All others may cite rules.

BEGIN {
  # Fixed, so that citations are still recognised after the page loses a whole family.
  family = "(QP|RC|UC|UD|ORD|CQ|SRQ|MR|MW|OBJ|CM|IW)"
}

function complain(place, message) {
  print place ": " message
  failed = 1
}

# Records each id in `text` as cited, and returns them with a space before each.
function cite(text,    words, count, i, ids) {
  count = split(text, words, /[^A-Za-z0-9-]+/)
  for (i = 1; i <= count; i++) {
    if (words[i] !~ "^" family "-[0-9]+$") continue
    cited[words[i]] = here
    ids = ids " " words[i]
  }
  return ids
}

function credit(ids,    list, i) {
  for (i = split(ids, list, " "); i > 0; i--) tested[list[i]] = here
}

FNR == 1 {
  holds_tests = FILENAME ~ /^(emu|conformance\/verbs|tests)\/.*_test\.cc$/
  in_test = 0
  above = ""
}

{ here = FILENAME ":" FNR }

FILENAME == pending {
  if (NF > 0 && !/^#/) listed[$0] = here
  next
}

FILENAME == page && /^## / { in_shortfalls = /falls short/ }

FILENAME == page && /^\| [A-Z]+-[0-9]+ \|/ {
  if (in_shortfalls) admitted[$2] = 1
  else if ($2 in rules) complain(here, $2 " is defined twice")
  else if ($2 !~ "^" family "-") complain(here, $2 " is of a family that check.awk does not know")
  else rules[$2] = here
}

{ ids = cite($0) }

!holds_tests { next }

# A test is credited with the ids in its name, in the comment just above it and in its own comments.
/^TEST(_F|_P)?\(/ {
  in_test = !/DISABLED_/
  if (match($0, ", " family "[0-9]+_")) {
    name = substr($0, RSTART + 2, RLENGTH - 3)
    sub(/[0-9]/, "-&", name)
    above = above cite(name)
  }
  if (in_test) credit(above)
}
in_test && match($0, /\/\/ .*/) { credit(cite(substr($0, RSTART))) }
/^}/ || /^TEST.*}$/ { in_test = 0 }
{ above = /^\/\// ? above ids : "" }

END {
  for (id in cited) if (!(id in rules)) complain(cited[id], id " is not a rule of " page)
  for (id in rules) {
    if (!(id in tested) && !(id in listed)) complain(rules[id], id " has no test")
  }
  for (id in listed) {
    if (!(id in rules)) complain(listed[id], id " is not a rule of " page)
    else if (id in tested) complain(listed[id], id " is pending, but has a test at " tested[id])
    else if (!(id in admitted)) complain(listed[id], id " is pending, but " page " says that it holds")
  }
  exit failed
}
