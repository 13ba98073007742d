"""Parse numbers and clock times that have a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Iterable

SECONDS_SUFFIX = re.compile(r"(?<=\d) ?(s|secs?|seconds?)$")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ '\u2019](?=\d{3})")
_CLOCK_TIME = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d*)?)")
#: One mark before three digits, which is either a decimal mark or a thousands separator.
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_NUMBER_PATTERNS = {
    decimal_mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\{thousands_mark}\d{{3}})+)(?:\{decimal_mark}\d*)?"
        rf"|\{decimal_mark}\d+)(?:[eE][+-]?\d{{1,2}})?"
    )
    for decimal_mark, thousands_mark in (".,", ",.")
}


def is_numeric(text: str) -> bool:
    """Return whether ``text`` is a number or a clock time."""
    return any(pattern.fullmatch(text) for pattern in (_CLOCK_TIME, *_NUMBER_PATTERNS.values()))


def _list_possible_decimal_marks(text: str) -> list[str]:
    return [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(text)]


def infer_decimal_mark(texts: Iterable[str], delimiter: str | None) -> str | None:
    """Return the decimal mark of the numbers in ``texts``, or None if it is ambiguous."""
    marked_texts = {SECONDS_SUFFIX.sub("", text) for text in texts if "." in text or "," in text}
    possible_marks = map(_list_possible_decimal_marks, marked_texts)
    certain_marks = {marks[0] for marks in possible_marks if len(marks) == 1}
    ambiguous_matches = filter(None, map(_AMBIGUOUS_NUMBER.fullmatch, marked_texts))
    all_marks = certain_marks | {match[1] for match in ambiguous_matches}
    # Semicolons suggest decimal commas, so "12.5" alone does not make "3,125" a thousands value.
    has_both_marks = any("." in text and "," in text for text in marked_texts)
    is_contradictory = delimiter == ";" and all_marks > certain_marks == {"."}
    if len(certain_marks) == 1 and (has_both_marks or not is_contradictory):
        return certain_marks.pop()
    if "," not in all_marks:
        return "."
    if "." not in all_marks and delimiter == ";":  # The delimiter of decimal-comma locales.
        return ","
    return None


def parse_number(text: str, decimal_mark: str | None) -> float:
    """Parse a number, or [h:]mm:ss.f as seconds.

    The message of a ValueError is a predicate, to which the caller adds the cell as the subject.
    """
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    text = SECONDS_SUFFIX.sub("", _THOUSANDS_SPACE.sub("", text))
    if match := _CLOCK_TIME.fullmatch(text):
        hours, minutes, seconds = (float(field.replace(",", ".")) for field in match.groups("0"))
        return 3600 * hours + 60 * minutes + seconds
    possible_marks = _list_possible_decimal_marks(text)
    if not possible_marks:
        raise ValueError("is neither a number nor a time like 1:05.2")
    if not _AMBIGUOUS_NUMBER.fullmatch(text):
        decimal_mark = possible_marks[0]
    elif decimal_mark is None:
        raise ValueError("may have decimals or thousands; write all numbers like 1234.5")
    thousands_mark = "," if decimal_mark == "." else "."
    return float(text.replace(thousands_mark, "").replace(",", "."))
