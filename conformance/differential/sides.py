"""The two sides that run `sequences`: the emulator, and a driver in the guest."""

import os
import queue
import signal
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

SECONDS_TO_START = 180
SECONDS_FOR_A_SEQUENCE = 40
NO_ANSWER = "0\tthe sequence\tdid not end"


@dataclass(frozen=True)
class Request:
    """A seed, and the only steps to take. With none, all are taken."""

    seed: int
    steps: tuple[int, ...] = ()

    def __str__(self) -> str:
        return " ".join(map(str, (self.seed, *self.steps)))


class Side:
    """Starts its program when that is needed, and again if it has ended or hung."""

    def __init__(self, command: list[str], folder: Path, stem: str | None = None) -> None:
        """The program reads the files `stem`.1, `stem`.2, ... in `folder`, or else its input."""
        self._command = command
        self._folder = folder
        self._stem = stem
        self._process: subprocess.Popen[str] | None = None
        self._batches = 0
        self._lines: queue.Queue[str | None] = queue.Queue()
        self._has_answered = False

    def run(self, requests: Sequence[Request]) -> list[list[str]]:
        """Gives the lines of each sequence."""
        reports: list[list[str]] = []
        while len(reports) < len(requests):
            self._send(requests[len(reports):])
            while len(reports) < len(requests) and self._process is not None:
                reports.append(self._receive())
        return reports

    def stop(self) -> None:
        if self._process is None:
            return
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGTERM)
        self._process.wait()
        self._process = None

    def _send(self, requests: Sequence[Request]) -> None:
        process = self._process or self._start()
        text = "".join(f"{request}\n" for request in requests)
        if self._stem is None:
            print(text, end="", file=process.stdin, flush=True)
            return
        self._batches += 1
        draft = self._folder / "draft"
        draft.write_text(text)
        draft.rename(self._folder / f"{self._stem}.{self._batches}")

    def _start(self) -> "subprocess.Popen[str]":
        for batch in range(1, self._batches + 1):
            (self._folder / f"{self._stem}.{batch}").unlink()
        self._batches = 0
        with open(self._folder / "errors", "w") as errors:
            self._process = subprocess.Popen(
                self._command, cwd=self._folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=errors, text=True, start_new_session=True)
        self._lines = queue.Queue()
        self._has_answered = False
        threading.Thread(target=self._read, args=(self._process.stdout, self._lines),
                         daemon=True).start()
        return self._process

    @staticmethod
    def _read(output: IO[str], lines: "queue.Queue[str | None]") -> None:
        for line in output:
            lines.put(line.rstrip("\n"))
        lines.put(None)

    def _receive(self) -> list[str]:
        patience = SECONDS_FOR_A_SEQUENCE if self._has_answered else SECONDS_TO_START
        report: list[str] = []
        try:
            while (line := self._lines.get(timeout=patience)) is not None:
                if line == "end":
                    self._has_answered = True
                    return report
                report.append(line)
        except queue.Empty:
            pass
        self.stop()
        if not self._has_answered:
            errors = (self._folder / "errors").read_text(errors="replace")
            raise ChildProcessError(f"{self._command[0]} gave no answer:\n{errors[-2000:]}")
        return [NO_ANSWER]
