"""Progress reporting: a bar on a terminal, and a few lines on any other stream."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm.auto import tqdm

_BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} remaining"
_MILESTONE_COUNT = 4  # Without a terminal, a line is printed after each quarter but the last.


class ProgressReporter:
    """Reports the completed fraction of ``total`` units of work."""

    def __init__(self, title: str, total: float, verbose: bool) -> None:
        self.title = title
        self.total = max(total, 1)
        self.completed = 0.0
        self.bar = tqdm(
            desc=title,
            total=self.total,
            leave=False,
            disable=None if verbose else True,  # None disables the bar except on a terminal.
            bar_format=_BAR_FORMAT,
            smoothing=0,
        )
        self._prints_lines = verbose and self.bar.disable

    def advance(self, amount: float = 1) -> None:
        """Count ``amount`` units as completed."""
        previous = self.completed
        self.completed = min(previous + amount, self.total)
        self.bar.update(self.completed - previous)
        reached_milestone = self._count_milestones(previous) < self._count_milestones(
            self.completed
        )
        if self._prints_lines and reached_milestone and self.completed < self.total:
            print(f"{self.title}: {self.completed / self.total:.0%}", file=sys.stderr)

    def _count_milestones(self, completed: float) -> float:
        return _MILESTONE_COUNT * completed // self.total


_ACTIVE_REPORTER: ContextVar[ProgressReporter | None] = ContextVar("reporter", default=None)


@contextmanager
def report_progress(
    title: str, total: float, verbose: bool, independent: bool = False
) -> Iterator[ProgressReporter]:
    """Yield a reporter that all progress inside the context is added to.

    A nested call yields the outer reporter, unless ``independent`` is true.
    """
    if (outer_reporter := _ACTIVE_REPORTER.get()) is not None and not independent:
        yield outer_reporter
        return
    reporter = ProgressReporter(title, total, verbose)
    with reporter.bar, _ACTIVE_REPORTER.set(reporter if verbose else None):
        yield reporter


def collect_with_progress[Item](
    items: Iterable[Item], title: str, count: int, verbose: bool
) -> list[Item]:
    """Return ``list(items)``. If ``verbose``, report each of the ``count`` items as one unit."""
    if not verbose:
        return list(items)
    collected = []
    with report_progress(title, count, verbose) as reporter:
        for item in items:
            collected.append(item)
            reporter.advance()
    return collected
