# awk -f report.awk SAMPLES ROWS: prints the rows as a Markdown table, with the medians of the samples.

function median(figure,    n, i, j, sorted) {
  n = count[figure]
  for (i = 1; i <= n; i++) {
    for (j = i; j > 1 && sorted[j - 1] > samples[figure, i]; j--) sorted[j] = sorted[j - 1]
    sorted[j] = samples[figure, i]
  }
  return (sorted[int((n + 1) / 2)] + sorted[int(n / 2) + 1]) / 2
}

# Three digits, and no exponent.
function digits(number,    places, scaled) {
  if (number == 0) return 0
  for (scaled = number; scaled < 99.95 && places < 6; scaled *= 10) places++
  return sprintf("%." (places + 0) "f", number)
}

function shown(figure, unit) {
  if (figure == "") return ""
  return count[figure] ? digits(median(figure)) (unit == "" ? "" : " " unit) : "failed"
}

function holds(number, relation, bound) {
  return relation == "<" ? number < bound : relation == "<=" ? number <= bound : number >= bound
}

BEGIN {
  title["speed"] = "Speed"
  title["dat"] = "DAT on the emulator"
  title["costs"] = "Costs"
  title["floors"] = "The machine's floors"
  title["objects"] = "Many objects"
  title["mesh"] = "Many processes"
  title["guest"] = "In the guest"
  sign["<"] = "<"
  sign["<="] = "≤"
  sign[">="] = "≥"
  print "| Work | Figure | Beside | Its figure | Ratio | Goal | Met |"
  print "|---|--:|---|--:|--:|---|---|"
}

FILENAME == ARGV[1] {
  samples[$1, ++count[$1]] = $2 + 0
  next
}

{
  split($0, row, / *\| */)
  if (row[1] != group) print "| **" title[group = row[1]] "** | | | | | | |"
  unit = row[3]
  ours = row[5]
  peer = row[7]
  has_ratio = count[ours] && count[peer] && median(peer) > 0
  ratio = has_ratio ? median(ours) / median(peer) : 0
  goal = met = ""
  if (split(row[4], wanted, " ")) {
    relative = sub(/x$/, "", wanted[2])
    goal = wanted[2] == "0" ? "0" : sign[wanted[1]] " " wanted[2] (relative ? " ×" : "")
    met = (relative ? has_ratio : count[ours]) &&
      holds(relative ? ratio : median(ours), wanted[1], wanted[2] + 0) ? "yes" : "**no**"
  }
  printf "| %s | %s | %s | %s | %s | %s | %s |\n", row[6], shown(ours, unit), row[8],
    shown(peer, unit), has_ratio ? digits(ratio) : "", goal, met
}
