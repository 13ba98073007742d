"""Parameter names in messages, spelled for the interface that the user called."""

import shlex
from collections.abc import Mapping
from contextvars import ContextVar

#: The command line option of each parameter. The command line sets it while a command runs.
OPTION_NAMES: ContextVar[Mapping[str, str] | None] = ContextVar("option_names", default=None)
#: The parameters that do not affect results.
EXECUTION_PARAMETERS = {"memory", "n_jobs", "verbose"}


def format_parameter(name: str, value: object = None) -> str:
    """Return ``name=value``, or ``--option value`` while a command has an option for ``name``.

    Examples
    --------
    >>> format_parameter("time_unit", "frames")
    "time_unit='frames'"
    >>> with OPTION_NAMES.set({"time_unit": "--time-unit"}):
    ...     format_parameter("time_unit", "frames")
    '--time-unit frames'
    >>> with OPTION_NAMES.set({"layout": "--layout"}):
    ...     format_parameter("layout", "*/class")
    '--layout "*/class"'
    """
    option = (OPTION_NAMES.get() or {}).get(name)
    if option is None:
        return name + "=" + ("" if value is None else repr(value))
    if value is None or value is True:
        return option
    text = str(value)
    # Unlike the single quotes of shlex.quote, double quotes also work in cmd.exe.
    return f"{option} {text}" if shlex.quote(text) == text else f'{option} "{text}"'
