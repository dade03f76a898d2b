"""Progress on the terminal, and curves for TensorBoard."""

import time
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from torch.utils.tensorboard import SummaryWriter

from evobj import ranks

_LINE_EVERY = 30.0  # seconds between lines, where there is no terminal to redraw


def say(text: str) -> None:
    """Print a line, on rank 0 only."""
    if not ranks.rank():
        print(text, flush=True)


class Monitor:
    """A context that shows how far a run is and how long it has left. Silent on ranks other than 0."""

    def __init__(self, name: str, done: int, total: int, logs: Path) -> None:
        self._name, self._first, self._total = name, done, total
        self._started = self._printed = time.monotonic()
        self._writer = None if ranks.rank() else SummaryWriter(logs, purge_step=done + 1)
        self._live = Console().is_terminal and not ranks.rank()
        self._bar = Progress(BarColumn(20), TextColumn("{task.description}", markup=False), disable=not self._live)
        self._task = self._bar.add_task(name, total=total, completed=done)

    def __enter__(self) -> "Monitor":
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()
        if self._writer:
            self._writer.close()

    def log(self, done: int, values: Mapping[str, float]) -> None:
        """Add a point to each named curve."""
        if self._writer:
            for name, value in values.items():
                self._writer.add_scalar(name, value, done)

    def advance(self, done: int, note: str) -> None:
        """Show that `done` units are finished."""
        now = time.monotonic()
        left = timedelta(seconds=round((now - self._started) / (done - self._first) * (self._total - done)))
        line = f"{self._name} {done}/{self._total}, {left} left: {note}"
        self._bar.update(self._task, completed=done, description=line)
        if not self._live and (now - self._printed > _LINE_EVERY or done in (self._first + 1, self._total)):
            self._printed = now
            say(line)
