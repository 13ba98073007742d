"""The entry point. Nothing slow is imported before the signal handlers are installed."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module

from .._utils.parameter_names import OPTION_NAMES
from . import signals
from .arguments import build_parser
from .messages import print_message

_BROKEN_PIPE_STATUS = 141  # 128 + SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, pipes default to a legacy code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with signals.handle_signals(signals.raise_interrupt), warnings.catch_warnings():
            warn_once = cache(partial(print_message, "warning"))
            warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
            with signals.handle_signals(signals.exit_immediately):  # Nothing needs cleanup yet.
                options = build_parser().parse_args(arguments)
                module = "preview" if getattr(options, "preview", None) else options.command
                command = import_module(f"{__package__}.{module.replace('-', '_')}")
            with OPTION_NAMES.set(options.option_names):
                status = command.run_command(options)
            sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        return signals.report_interrupt(interrupt)
    except BrokenPipeError:  # The reader, such as head, has closed the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE_STATUS
    except (ValueError, OSError, ImportError) as error:
        print_message("error", error)
        return 1
    return status or 0
