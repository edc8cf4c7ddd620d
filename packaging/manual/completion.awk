# The tables that completion.sh looks in, from the lines of describe.sh. Each is a function that sets
# `reply`.

function quoted(text) {
  gsub(/'/, "'\"'\"'", text)
  return "'" text "'"
}

# What can stand for an option's VALUE: words, and <file> or <folder>.
function choices(value,    count, parts, i, words) {
  count = split(value, parts, "|")
  for (i = 1; i <= count; i++) {
    if (parts[i] ~ /^[a-z]+$/) words = words " " parts[i]
    if (parts[i] ~ /^(FILE|FOLDER)$/) words = words " '<" tolower(parts[i]) ">'"
  }
  return words
}

function table(name, comment, rows) {
  printf "# %s\n%s() {\n  case $1 in\n%s    *) return 1 ;;\n  esac\n}\n\n", comment, name, rows
}

function row(key, words) { return "    " quoted(key) ") reply=(" substr(words, 2) ") ;;\n" }

BEGIN { FS = "\t" }
$1 == "profile" { profiles = profiles " " $2 }
$1 == "command" { commands[++count] = $2; first = first " " quoted($2 ":" $3) }
$1 == "action" { actions[$2] = actions[$2] " " $3 }
$1 == "usage" && $3 ~ / CMD / { runs[$2] = 1 }
$1 == "usage" && $3 ~ /FILE$/ {
  last = split($3, usage, " ")
  value = usage[last]
  operands = operands row($2 " " usage[3], (value ~ /^NAME/ ? profiles : "") choices(value))
}
$1 == "option" { options[$2] = options[$2] " " quoted($3 ":" $6) }
$1 == "option" && $4 != "" {
  values = values row($2 " " $3, ($3 == "--profile" ? profiles : "") choices($4))
}

END {
  help = " '--help:Print the help text'"
  option_rows = row("", help " '--version:Print the version'")
  operands = row("", first) operands
  for (i = 1; i <= count; i++) {
    name = commands[i]
    option_rows = option_rows row(name, options[name] help)
    if (name in actions) operands = operands row(name, actions[name])
    if (name in runs) operands = operands row(name, " '<command>'")
  }
  table("_fauxband_options", "The options of a command, as NAME:TEXT.", option_rows)
  table("_fauxband_values", "What follows \"COMMAND OPTION\". Fails if it takes no value.", values)
  table("_fauxband_operands", "What follows these words.", operands)
}
