#!/usr/bin/env bash
# Medians, ratios and verdicts, from samples whose answers are known.
set -euo pipefail
export LC_ALL=C

printf '%s\n' 'fast 9' 'fast 1.5' 'fast 1e-3' 'slow 10' 'slow 2' 'none 0' 'many.bytes 12345.6' \
  >"$TEST_TMPDIR/samples"
awk -f bench/report.awk "$TEST_TMPDIR/samples" - >"$TEST_TMPDIR/table" <<'END'
speed | a | µs | <= 0.25x | fast | A | slow | Slow
speed | b | µs | >= 5x | slow | B | fast | Fast
speed | c | µs | < 1.5 | fast | C | |
costs | d | | <= 0 | none | D | none | None
costs | e | bytes | | many.bytes | E | |
costs | f | µs | <= 2x | missing | F | fast | Fast
costs | g | µs | <= 2x | fast | G | missing | Missing
END

diff - "$TEST_TMPDIR/table" <<'END'
| Work | Figure | Beside | Its figure | Ratio | Goal | Met |
|---|--:|---|--:|--:|---|---|
| **Speed** | | | | | | |
| A | 1.50 µs | Slow | 6.00 µs | 0.250 | ≤ 0.25 × | yes |
| B | 6.00 µs | Fast | 1.50 µs | 4.00 | ≥ 5 × | **no** |
| C | 1.50 µs |  |  |  | < 1.5 | **no** |
| **Costs** | | | | | | |
| D | 0 | None | 0 |  | 0 | yes |
| E | 12346 bytes |  |  |  |  |  |
| F | failed | Fast | 1.50 µs |  | ≤ 2 × | **no** |
| G | 1.50 µs | Missing | failed |  | ≤ 2 × | **no** |
END
