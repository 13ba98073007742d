"""The warning that part of a recording could not be scored."""

from collections.abc import Mapping


class UnscoredTimeWarning(UserWarning):
    """The ``fraction`` of the recording ``name`` is ``UNSCORED``, for ``seconds_by_cause``."""

    def __init__(self, name: str, fraction: float, seconds_by_cause: Mapping[str, float]) -> None:
        super().__init__(name, fraction, seconds_by_cause)
        self.name, self.fraction, self.seconds_by_cause = name, fraction, seconds_by_cause

    def __str__(self) -> str:
        causes = format_causes(self.seconds_by_cause)
        return f"{self.fraction:.1%} of {self.name} is UNSCORED: {causes}."


def format_causes(seconds_by_cause: Mapping[str, float]) -> str:
    """Return the seconds of each cause as one text."""
    items = seconds_by_cause.items()
    return "; ".join(f"{seconds:.1f} s because {cause}" for cause, seconds in items)
