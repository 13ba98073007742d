"""Handlers of SIGINT, SIGTERM and SIGHUP."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

_TERMINATION_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_INTERRUPT_MESSAGE = "\nsklearn-vnmf: interrupted\n"
_SIGNAL_STATUS_OFFSET = 128  # By convention, the exit status is this plus the signal number.


class _SignalInterrupt(KeyboardInterrupt):
    """A termination signal, with its number as the argument.

    After a plain KeyboardInterrupt inside ``exec``, CPython kills itself on exit with SIGINT, even
    if the exception was caught. A subclass preserves the exit status.
    """


def exit_immediately(signal_number: int, frame: Any) -> NoReturn:
    """Exit without an exception, which an import might suppress or convert to another error."""
    os.write(2, _INTERRUPT_MESSAGE.encode())
    os._exit(_SIGNAL_STATUS_OFFSET + signal_number)


def raise_interrupt(signal_number: int, frame: Any) -> NoReturn:
    """Raise an exception, so that temporary files are removed as the stack unwinds."""
    raise _SignalInterrupt(signal_number)


def report_interrupt(interrupt: KeyboardInterrupt) -> int:
    """Print that the program was interrupted, and return its exit status."""
    sys.stderr.write(_INTERRUPT_MESSAGE)
    return _SIGNAL_STATUS_OFFSET + int(interrupt.args[0] if interrupt.args else signal.SIGINT)


@contextmanager
def handle_signals(handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Install ``handler`` for each termination signal that is not ignored, as under nohup."""
    previous_handlers = {
        signal_number: signal.signal(signal_number, handler)
        for signal_number in _TERMINATION_SIGNALS
        if signal.getsignal(signal_number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, previous_handler)
