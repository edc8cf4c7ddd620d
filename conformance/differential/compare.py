"""Runs the same seeded sequences on the emulator and on a driver. See docs/fidelity.md."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from differences import Difference, Listed, Verdict, compare, items_by_step, load_listed
from sides import NO_ANSWER, Request, Side

HERE = Path(__file__).resolve().parent
PROFILES = {"rxe": "roce", "siw": "iwarp"}
BATCH = 100
MOST_SHOWN = 20
NO_ANSWER_ITEM = items_by_step([NO_ANSWER])[0][0]
# The guest has no input, and would not see a file grow, so each batch of requests is a new file.
IN_GUEST = """exec {silent}<> <(:)
for ((batch = 1; ; ++batch)); do
  until [[ -e $1.$batch ]]; do read -rt 0.05 -u "$silent"; done
  cat "$1.$batch"
done | "$0" "$GUEST_DEVICE" "$GUEST_ADDRESS" --idle-machine"""


class Tester:
    def __init__(self, stage: Path, driver: str, listed: list[Listed]) -> None:
        """`stage` holds the program, and an installation as `prefix`."""
        program = str(stage / "sequences")
        folders = [stage / f"{driver}-{side}" for side in ("emulator", "guest")]
        for folder in folders:
            folder.mkdir(exist_ok=True)
        # Without a fabric there is no other process, and a call returns when all is done.
        emulator = [str(stage / "prefix/bin/fauxband"), "run", "--profile", PROFILES[driver], "--",
                    "env", "-u", "FAUXBAND_FABRIC", program, "faux0", "127.0.0.1"]
        guest = [str(HERE / "../../ci/guest"), f"--{driver}", "--timeout", "999999", "--",
                 "bash", "-c", IN_GUEST, program, "requests"]
        self._sides = [Side(emulator, folders[0]), Side(guest, folders[1], "requests")]
        self._listed = listed

    def stop(self) -> None:
        for side in self._sides:
            side.stop()

    def reports(self, requests: Sequence[Request]) -> list[tuple[list[str], list[str]]]:
        with ThreadPoolExecutor() as threads:
            ours, theirs = threads.map(Side.run, self._sides, [requests, requests])
        return list(zip(ours, theirs))

    def judge(self, requests: Sequence[Request]) -> list[Verdict]:
        return [compare(ours, theirs, self._listed) for ours, theirs in self.reports(requests)]

    def shrink(self, seed: int, difference: Difference) -> Request:
        """Leaves out every step that the difference does not need."""
        def shows(candidates: list[tuple[int, ...]]) -> list[bool]:
            verdicts = self.judge([Request(seed, steps) for steps in candidates])
            return [each.unlisted is not None and each.unlisted.kind() == difference.kind()
                    for each in verdicts]

        if any(NO_ANSWER_ITEM in items for items in (difference.ours, difference.theirs)):
            return Request(seed)
        steps = tuple(range(difference.step + 1))
        while True:
            trials = [tuple(step for step in steps if step != spare) for spare in steps[:-1]]
            spares = [spare for spare, is_spare in zip(steps, shows(trials)) if is_spare]
            if not spares:
                return Request(seed, steps)
            # Each can go, but perhaps not all of them together.
            trials = [tuple(step for step in steps if step not in spares[:count])
                      for count in range(len(spares), 0, -1)]
            steps = next((trial for trial, does in zip(trials, shows(trials)) if does), trials[-1])

    def show(self, request: Request) -> None:
        ours, theirs = map(items_by_step, self.reports([request])[0])
        for step in sorted(ours.keys() | theirs.keys()):
            our_items, their_items = ours.get(step, []), theirs.get(step, [])
            for item in our_items + [item for item in their_items if item not in our_items]:
                mark = "emulator" if item not in their_items else "driver"
                is_common = item in our_items and item in their_items
                print(f"  {step:2} {'' if is_common else mark:8} {item}")


def search(tester: Tester, driver: str, seeds: range) -> bool:
    """True if every difference is listed."""
    listed: Counter[str] = Counter()
    unlisted: dict[str, list[tuple[int, Difference]]] = {}
    steps = unrepeated = 0
    for start in range(0, len(seeds), BATCH):
        batch = seeds[start:start + BATCH]
        verdicts = dict(zip(batch, tester.judge([Request(seed) for seed in batch])))
        # The guest has real timers, and a difference that comes of its load does not repeat.
        for _ in range(2):
            suspects = [seed for seed, verdict in verdicts.items() if verdict.unlisted]
            verdicts.update(zip(suspects, tester.judge([Request(seed) for seed in suspects])))
            unrepeated += sum(verdicts[seed].unlisted is None for seed in suspects)
        for seed, verdict in verdicts.items():
            steps += verdict.steps_compared
            listed.update(set(verdict.listed))
            if verdict.unlisted:
                unlisted.setdefault(verdict.unlisted.kind(), []).append((seed, verdict.unlisted))

    for index, cases in enumerate(unlisted.values()):
        seed, difference = min(cases, key=lambda case: case[1].step)
        request = tester.shrink(seed, difference) if index < MOST_SHOWN else Request(seed)
        print(f"Not listed, in {len(cases)} sequences. Repeat it with --{driver} --show {request}")
        if index < MOST_SHOWN:
            tester.show(request)
    for name, count in listed.most_common():
        print(f"{count:6} {name}")
    print(f"{driver}: {len(seeds)} sequences, {steps} steps compared; {len(unlisted)} differences "
          f"that are not listed, and {unrepeated} that did not repeat")
    return not unlisted


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/test-differential", description=__doc__)
    parser.add_argument("stage", type=Path, help=argparse.SUPPRESS)
    for driver, profile in PROFILES.items():
        parser.add_argument(f"--{driver}", dest="drivers", action="append_const", const=driver,
                            help=f"compare {driver} with the profile {profile} (default: both)")
    parser.add_argument("--sequences", type=int, default=200, metavar="N",
                        help="how many on each driver (default: 200)")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="the first seed")
    parser.add_argument("--show", type=int, nargs="+", metavar="N",
                        help="print one sequence: its seed, and perhaps the only steps to take")
    options = parser.parse_args()
    if options.sequences < 1 or options.seed < 0:
        parser.error("--sequences takes a number from 1, and --seed one from 0")
    is_clean = True
    for driver in options.drivers or PROFILES:
        tester = Tester(options.stage, driver, load_listed(HERE / "known.toml", driver))
        try:
            if options.show:
                tester.show(Request(options.show[0], tuple(options.show[1:])))
            else:
                seeds = range(options.seed, options.seed + options.sequences)
                is_clean &= search(tester, driver, seeds)
        except ChildProcessError as error:
            print(error, file=sys.stderr)
            return 2
        finally:
            tester.stop()
    return 0 if is_clean else 1


if __name__ == "__main__":
    sys.exit(main())
