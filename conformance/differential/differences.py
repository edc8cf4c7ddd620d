"""Compares two reports of one sequence, and knows the differences that are listed."""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Listed:
    """An entry of known.toml, which explains the fields."""

    name: str
    drivers: list[str]
    ours: str | None = None
    theirs: str | None = None
    step: str = ""
    their_step: str = ""
    earlier: str = ""
    ends: bool = False


@dataclass
class Difference:
    """What only the emulator saw in one step, and what only the driver did."""

    step: int
    ours: list[str]
    theirs: list[str]

    def kind(self) -> str:
        """The same for differences that are alike but for numbers, ends and arguments."""
        text = "; ".join(self.ours) + " | " + "; ".join(self.theirs)
        return re.sub(r"\(.*?\)|\b[a-d]\.|=\S+| \d+", "", text)


@dataclass
class Verdict:
    steps_compared: int = 0
    listed: list[str] = field(default_factory=list)
    unlisted: Difference | None = None


def load_listed(path: Path, driver: str) -> list[Listed]:
    entries = [Listed(**entry) for entry in tomllib.loads(path.read_text())["difference"]]
    return [entry for entry in entries if driver in entry.drivers]


def items_by_step(report: list[str]) -> dict[int, list[str]]:
    """Each call with its outcome, and then each observation."""
    steps = {}
    for line in report:
        number, calls, outcomes, *observed = line.split("\t")
        pairs = zip(calls.split(", "), outcomes.split(", "), strict=True)
        steps[int(number)] = [f"{call} => {outcome}" for call, outcome in pairs if call] + observed
    return steps


def _only_in(items: list[str], others: list[str]) -> list[str]:
    return list((Counter(items) - Counter(others)).elements())


def _find(pattern: str | None, items: list[str]) -> list[str] | None:
    """The first item that matches, in a list that is empty if none is wanted."""
    if pattern is None:
        return []
    return next(([item] for item in items if re.fullmatch(pattern, item)), None)


def _excuse(entry: Listed, difference: Difference) -> bool:
    """Takes what the entry lists out of the difference, if it is all there."""
    ours, theirs = _find(entry.ours, difference.ours), _find(entry.theirs, difference.theirs)
    if ours is None or theirs is None:
        return False
    difference.ours = _only_in(difference.ours, ours)
    difference.theirs = _only_in(difference.theirs, theirs)
    return True


def compare(our_report: list[str], their_report: list[str], listed: list[Listed]) -> Verdict:
    """Goes on until the two sides are no longer in the same state."""
    our_steps, their_steps = items_by_step(our_report), items_by_step(their_report)
    verdict = Verdict()
    earlier = ""
    for number in sorted(our_steps.keys() | their_steps.keys()):
        ours, theirs = our_steps.get(number, []), their_steps.get(number, [])
        text = "; ".join(ours)
        difference = Difference(number, _only_in(ours, theirs), _only_in(theirs, ours))
        if ours != theirs and not difference.ours and not difference.theirs:
            # Only the order differs.
            difference = Difference(number, ours, theirs)
        verdict.steps_compared += 1
        for entry in listed if ours != theirs else []:
            applies = (re.search(entry.step, text) and re.search(entry.earlier, earlier)
                       and re.search(entry.their_step, "; ".join(theirs)))
            while applies and _excuse(entry, difference):
                verdict.listed.append(entry.name)
                if entry.ends:
                    return verdict
        if difference.ours or difference.theirs:
            verdict.unlisted = difference
            return verdict
        earlier += text + "\n"
    return verdict
