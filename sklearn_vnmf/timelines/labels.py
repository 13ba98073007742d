"""Normalization of label and group names that differ only in spelling."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np

from .._utils.text import format_list

_LEADING_ZEROS = re.compile(r"(?<![\d.])(?<!\d,)0+(?=\d)")  # Not those after a decimal mark.
_GENOTYPE = re.compile(r"(([a-z])/?\2[ ;/]*)+")  # Pairs of alleles that differ only in case.
#: As track_subjects, SLEAP and DeepLabCut number the subjects of every video or arena.
_GENERATED_SUBJECT = re.compile(r"(.* )?track_\d+|individual\d+")


def normalize_name(name: Any) -> str:
    """Collapse whitespace and convert to Unicode NFC; macOS stores file names decomposed."""
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def casefold_name(name: Any) -> str:
    """Return a comparison key that ignores case, whitespace and Unicode normalization."""
    return normalize_name(name).casefold()


def make_label_key(label: Any) -> str:
    """Return ``casefold_name(label)``, except that one-letter labels keep their case."""
    name = normalize_name(label)
    return name if len(name) == 1 else name.casefold()


def make_group_key(name: str) -> str:
    """Return ``casefold_name(name)`` without leading zeros, which a spreadsheet may remove."""
    return _LEADING_ZEROS.sub("", casefold_name(name))


def make_condition_key(name: str) -> str:
    """Return ``make_group_key(name)``, except that a genotype such as "Aa" keeps its case."""
    key = make_group_key(name)
    return normalize_name(name) if _GENOTYPE.fullmatch(key) else key


def is_identity(subject: str | None) -> TypeGuard[str]:
    """Return whether ``subject`` names an individual, unlike a tracker's "track_1"."""
    return bool(subject) and not _GENERATED_SUBJECT.fullmatch(str(subject))


def unify_name_spellings(names: Sequence[Any], noun: str) -> tuple[np.ndarray, list[str]]:
    """Replace each name by its most frequent spelling, and return a note on each merged set.

    ``noun`` is "class", "condition", or the word that the notes use for a group.
    """
    make_key = {"class": make_label_key, "condition": make_condition_key}.get(noun, make_group_key)
    spellings = [unicodedata.normalize("NFC", str(name)) for name in names]
    variants_by_key = defaultdict(list)
    for spelling, _ in Counter(spellings).most_common():
        variants_by_key[make_key(spelling)].append(spelling)
    canonical_names: dict[str, str] = {}
    notes = []
    for variants in variants_by_key.values():
        canonical_name = normalize_name(variants[0])
        canonical_names |= dict.fromkeys(variants, canonical_name)
        if len(variants) > 1:
            listing = format_list(map(repr, variants))
            notes.append(f"{listing} count as one {noun}, {canonical_name!r}.")
    return np.array([canonical_names[spelling] for spelling in spellings]), notes
