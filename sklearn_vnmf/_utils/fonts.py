"""Font fallback for characters, such as CJK, that the default font lacks."""

import os
from contextlib import suppress
from typing import Any

# matplotlib's and macOS's fonts of this name draw a placeholder for every character.
_PLACEHOLDER_FONT_NAME = "lastresort"


def find_missing_characters(text: str, font_path: Any, face_index: int = 0) -> set[str]:
    """Return the printable characters of ``text`` that have no glyph in a font file."""
    from matplotlib.ft2font import FT2Font  # Slow to import.

    font = FT2Font(os.fspath(font_path), face_index=face_index)
    return {char for char in text if char.isprintable() and not font.get_char_index(ord(char))}


def find_fallback_fonts(characters: set[str]) -> dict[str, Any]:
    """Map each of ``characters`` to the matplotlib ``FontEntry`` of an installed font with a glyph.

    This is a greedy set cover, so that few fonts are mixed. Regular sans-serif faces win ties.
    Characters that no font has are omitted.
    """
    if not characters:
        return {}
    coverage = [(font, _find_coverage(font, characters)) for font in _list_installed_fonts()]
    font_by_character: dict[str, Any] = {}
    while True:
        remaining = [(font, covered - set(font_by_character)) for font, covered in coverage]
        font, covered = max(remaining, key=lambda item: len(item[1]))
        if not covered:
            return font_by_character
        font_by_character |= dict.fromkeys(covered, font)


def apply_font_fallback(artist: Any) -> None:
    """Append fallback families to each text in a figure or axes whose font lacks a glyph."""
    from matplotlib.font_manager import findfont
    from matplotlib.text import Text

    missing_by_text = {}
    for text in artist.findobj(Text):
        if not text.get_text().isascii():
            path = findfont(text.get_fontproperties())
            missing_by_text[text] = find_missing_characters(text.get_text(), path, path.face_index)
    fonts = find_fallback_fonts(set().union(*missing_by_text.values()))
    for text, characters in missing_by_text.items():
        families = [fonts[character].name for character in sorted(characters & set(fonts))]
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))


def _find_coverage(font: Any, characters: set[str]) -> set[str]:
    try:
        return characters - find_missing_characters("".join(characters), font.fname, font.index)
    except OSError, RuntimeError:  # The file was removed after matplotlib cached it.
        return set()


def _list_installed_fonts() -> list[Any]:
    """Return the ``FontEntry`` of every installed font, in order of preference."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    # matplotlib's cache on disk lacks the fonts that were installed after it was built.
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):  # Damaged or bitmap fonts.
            fontManager.addfont(path)
    fonts = [
        font
        for font in fontManager.ttflist
        if _PLACEHOLDER_FONT_NAME not in font.name.lower().replace(" ", "")
    ]
    return sorted(fonts, key=_get_preference_key)


def _get_preference_key(font: Any) -> tuple[Any, ...]:
    is_regular = font.style == "normal" and font.weight in (400, "normal")
    return not is_regular, "Sans" not in font.name, "Mono" in font.name, font.name, font.fname
