"""Errors and warnings on standard error. This module imports nothing slow."""

import errno
import sys
from typing import Any


def escape_text(text: Any) -> str:
    """Escape control characters, which could control the terminal or break the line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def print_message(severity: str, message: str | Exception) -> None:
    """Print an error or a warning as one line."""
    text = " ".join(str(message).split())
    is_disk_full = getattr(message, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    if is_disk_full and "full" not in text:
        text = f"The disk is full: {text}"
    print(f"sklearn-vnmf: {severity}: {escape_text(text)}", file=sys.stderr)
