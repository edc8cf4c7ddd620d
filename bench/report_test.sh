#!/usr/bin/env bash
# Medians, ratios and places, from samples whose answers are known.
set -euo pipefail
export LC_ALL=C

cat >"$TEST_TMPDIR/samples" <<'END'
fast 9
fast 1.5
fast 1e-3
slow 10
slow 2
none 0
many.bytes 12345.6
ours 1 0.07 0.07
ours 4 0.24 0.26
ours 99 0.07 0.25
peer 0.5 0.08 0.06
peer 5 0.25 0.25
near 3 0.07 0.07
moved 7 0.25 0.07
twins 1 0.03 0.03
other 1 0.07 0.07
other 1 0.07 0.07
END
awk -f bench/report.awk "$TEST_TMPDIR/samples" - >"$TEST_TMPDIR/table" <<'END'
speed | a | µs | | fast | A | slow | Slow
speed | b | µs | alike | ours | B | peer | Peer
speed | c | µs | alike | ours | C | near | Near
speed | d | µs | alike | moved | D | |
speed | e | µs | | ours | E | |
costs | f | | | none | F | none | None
costs | g | bytes | | many.bytes | G | |
costs | h | µs | alike | missing | H | near | Near
costs | i | µs | | fast | I | missing | Missing
END

diff - "$TEST_TMPDIR/table" <<'END'
| Work | Figure | Beside | Its figure | Ratio | Crossing |
|---|--:|---|--:|--:|--:|
| **Speed** | | | | | |
| A | 1.50 µs | Slow | 6.00 µs | 0.250 |  |
| B | 1.00 µs | Peer | 0.500 µs | 2.00 | 0.0700 µs |
| B | 4.00 µs | Peer | 5.00 µs | 0.800 | 0.250 µs |
| C | 1.00 µs | Near | 3.00 µs | 0.333 | 0.0700 µs |
| C | 4.00 µs | Near | not alike |  | 0.250 µs |
| D | not alike |  |  |  |  |
| E | 4.00 µs |  |  |  |  |
| **Costs** | | | | | |
| F | 0 | None | 0 |  |  |
| G | 12346 bytes |  |  |  |  |
| H | failed | Near | 3.00 µs |  |  |
| I | 1.50 µs | Missing | failed |  |  |
END
