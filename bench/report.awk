# awk -f report.awk SAMPLES ROWS: prints the rows as a Markdown table, with the medians of the samples.
#
# If the cores sat both close and far, a row that depends on that is printed for each.

# Gives the count.
function sort_into(sorted, list, key,    i, j) {
  for (i = 1; i <= count[key]; i++) {
    for (j = i; j > 1 && sorted[j - 1] > list[key, i]; j--) sorted[j] = sorted[j - 1]
    sorted[j] = list[key, i]
  }
  return count[key]
}

function median(list, key,    n, sorted) {
  n = sort_into(sorted, list, key)
  return (sorted[int((n + 1) / 2)] + sorted[int(n / 2) + 1]) / 2
}

# Three digits, and no exponent.
function digits(number,    places, scaled) {
  if (number == 0) return 0
  for (scaled = number; scaled < 99.95 && places < 6; scaled *= 10) places++
  return sprintf("%." (places + 0) "f", number)
}

function shown(figure, place, unit) {
  if (figure == "") return ""
  if (!count[figure, place]) return count[figure, "any"] ? "not alike" : "failed"
  return digits(median(numbers, figure SUBSEP place)) (unit == "" ? "" : " " unit)
}

function place_of(crossing) { return crossing > boundary ? "far" : "close" }

function add(key, sample) {
  numbers[key, ++count[key]] = number[sample]
  crossings[key, count[key]] = (before[sample] + after[sample]) / 2
}

# A sample during which the cores moved belongs to neither place.
function sort_samples(    sample, timed, sorted, n) {
  for (sample = 1; sample <= samples; sample++)
    if (before[sample]) timed["all", ++count["all"]] = before[sample]
  # Not the very shortest: now and then the two are threads of one core.
  n = sort_into(sorted, timed, "all")
  shortest = sorted[1 + int(n / 10)]
  boundary = kFarther * shortest
  for (sample = 1; sample <= samples; sample++) {
    add(figure[sample] SUBSEP "any", sample)
    if (place_of(before[sample]) == place_of(after[sample]))
      add(figure[sample] SUBSEP place_of(before[sample]), sample)
  }
}

function print_row(place,    ours, peer, ratio, crossing) {
  ours = row[5] SUBSEP place
  peer = row[7] SUBSEP place
  if (count[ours] && count[peer] && median(numbers, peer) > 0)
    ratio = digits(median(numbers, ours) / median(numbers, peer))
  if (place != "any" && count[ours] && shortest) crossing = digits(median(crossings, ours)) " µs"
  printf "| %s | %s | %s | %s | %s | %s |\n", row[6], shown(row[5], place, row[3]), row[8],
    shown(row[7], place, row[3]), ratio, crossing
}

BEGIN {
  # A crossing that takes this many times the shortest is between far cores.
  kFarther = 1.8
  title["speed"] = "Speed"
  title["dat"] = "DAT on the emulator"
  title["costs"] = "Costs"
  title["checks"] = "All checks on"
  title["deterministic"] = "Deterministic runs"
  title["wire"] = "Between two network namespaces"
  title["floors"] = "The machine's floors"
  title["objects"] = "Many objects"
  title["mesh"] = "Many processes"
  title["guest"] = "In the guest"
  print "| Work | Figure | Beside | Its figure | Ratio | Crossing |"
  print "|---|--:|---|--:|--:|--:|"
}

FILENAME == ARGV[1] {
  figure[++samples] = $1
  number[samples] = $2 + 0
  before[samples] = $3 + 0
  after[samples] = $4 + 0
  next
}

{
  if (group == "") sort_samples()
  split($0, row, / *\| */)
  if (row[1] != group) print "| **" title[group = row[1]] "** | | | | | |"
  if (row[4] != "alike") {
    print_row("any")
    next
  }
  if (count[row[5], "close"] || !count[row[5], "far"]) print_row("close")
  if (count[row[5], "far"]) print_row("far")
}
