"""The warnings of a model's predictions, with those on unscored time set aside."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ..segmentation.unscored_warning import UnscoredTimeWarning, format_causes


@dataclass
class WarningLog:
    """The warnings that were issued inside :func:`collect_warnings`."""

    messages: list[str] = field(default_factory=list)  #: The distinct warnings that were shown.
    unscored: list[UnscoredTimeWarning] = field(default_factory=list)  #: One per recording.

    def summarize_unscored_time(self, n_recordings: int) -> str | None:
        """Return the total unscored seconds of each cause, or None if there are none."""
        if not self.unscored:
            return None
        seconds_by_cause: Counter[str] = Counter()
        for warning in self.unscored:
            seconds_by_cause.update(warning.seconds_by_cause)
        return (
            f"The predictions for {len(self.unscored)} of {n_recordings} recordings have "
            f"UNSCORED time: {format_causes(seconds_by_cause)}."
        )


@contextmanager
def collect_warnings() -> Iterator[WarningLog]:
    """Log the warnings. Those on unscored time pass every filter but are not shown; others once."""
    log, show_warning = WarningLog(), warnings.showwarning

    def log_warning(message: Warning | str, *arguments: Any, **keywords: Any) -> None:
        if isinstance(message, UnscoredTimeWarning):
            log.unscored.append(message)
        elif str(message) not in log.messages:
            log.messages.append(str(message))
            show_warning(message, *arguments, **keywords)

    with warnings.catch_warnings(action="always", category=UnscoredTimeWarning):
        warnings.showwarning = log_warning
        yield log
