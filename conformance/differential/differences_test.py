"""A listed difference must excuse itself and nothing else."""

import re
import unittest
from pathlib import Path

from differences import Listed, compare, load_listed

HERE = Path(__file__).parent
POST = "1\tpost_send(a 11 send)\tok"
LISTED = [Listed("status", ["rxe"], ours=r"a.send \d+ LOC_PROT_ERR", theirs=r"a.send \d+ FLUSH")]


def step(*observed):
    return "\t".join((POST, *observed))


class CompareTest(unittest.TestCase):
    def test_equal_reports_are_compared_to_their_end(self):
        report = [step("a.qp ERR"), "2\tquery_qp(a)\tok"]
        verdict = compare(report, report, LISTED)
        self.assertEqual((verdict.steps_compared, verdict.listed, verdict.unlisted), (2, [], None))

    def test_an_outcome_an_observation_an_order_and_a_missing_step_each_differ(self):
        ours = [step("a.send 11 SUCCESS", "a.send 12 SUCCESS")]
        for theirs in ([ours[0].replace("ok", "EINVAL")], [step("a.send 11 SUCCESS")],
                       [step("a.send 12 SUCCESS", "a.send 11 SUCCESS")], []):
            self.assertIsNotNone(compare(ours, theirs, LISTED).unlisted, theirs)

    def test_an_entry_excuses_only_its_own_items(self):
        theirs = [step("a.send 11 FLUSH")]
        verdict = compare([step("a.send 11 LOC_PROT_ERR")], theirs, LISTED)
        self.assertEqual((verdict.listed, verdict.unlisted), (["status"], None))
        verdict = compare([step("a.send 11 LOC_PROT_ERR", "b.qp ERR")], theirs, LISTED)
        self.assertEqual(verdict.unlisted.ours, ["b.qp ERR"])

    def test_an_entry_needs_its_history(self):
        listed = [Listed("event", ["rxe"], ours="a.event", earlier="create_srq")]
        start = "0\tcreate_srq(a)\tok"
        self.assertIsNone(compare([start, step("a.event")], [start, step()], listed).unlisted)
        self.assertIsNotNone(compare([step("a.event")], [step()], listed).unlisted)

    def test_the_manual_explains_exactly_the_differences_that_are_listed(self):
        listed = {entry.name for driver in ("rxe", "siw")
                  for entry in load_listed(HERE / "known.toml", driver)}
        manual = (HERE / "../../docs/fidelity.md").read_text()
        self.assertEqual(set(re.findall(r"^\| `([a-z-]+)` \|", manual, re.MULTILINE)), listed)


if __name__ == "__main__":
    unittest.main()
