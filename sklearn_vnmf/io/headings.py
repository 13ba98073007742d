"""Recognize the role and the unit of a column from its heading."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from .spreadsheets import Cell, cell_to_text

#: The headings of each role. Those after the semicolon apply only if no other column matches.
_ROLE_HEADINGS = {
    "file": "file, video, path, clip, recording, movie, filename, filepath, videofile, videopath, "
    "videoname, clipname, clippath, mediafile, mediafilename, mediafilepath; media, videoid, name",
    "label": "label, class, behavior, behaviour, action, activity, gesture, annotation, classname, "
    "classlabel; event, category, type, code, state, value",
    "start": "start, from, onset, begin, firstframe; in, t0, tmin",
    "end": "end, stop, to, offset, finish, lastframe; until, out, t1, tmax",
    "duration": "duration; length",
    "time": "time, timestamp, frame, framenumber, frameindex, frameidx; "
    "seconds, second, sec, t, elapsed, videotime, index, unnamed0",
    "status": "status, behaviortype, behaviourtype; eventtype",
    "group": "group",
    "subject": "subject, animal, person, participant, individual, mouse, rat, patient, actor, "
    "speaker, signer",
    "tier": "tier",
    "rater": "rater, annotator, observer, scorer, coder, experimenter",
    "modifier": "modifier",
    "fps": "fps, framerate",
    "confidence": "confidence",
    "region": "region, roi",
    "x": "x, left, regionx, roix",
    "y": "y, top, regiony, roiy",
    "width": "width, w, regionwidth, roiwidth",
    "height": "height, h, regionheight, roiheight",
}
TIME_ROLES = "start", "end", "duration", "time"
_FALLBACK_RANK = 4
_UNIT_WORDS = {
    **dict.fromkeys(["s", "ss", "sec", "secs", "second", "seconds"], "seconds"),
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], "milliseconds"),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], "minutes"),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], "hours"),
    **dict.fromkeys(["frame", "frames"], "frames"),
}
_IDENTIFIER_WORDS = {"id", "no", "nr", "number"}
#: Trailing words that do not change the role, in any heading and in that of a time.
_SUFFIX_WORDS = {"name", "in", "px", "pixels", "s", *_IDENTIFIER_WORDS}
_TIME_SUFFIX_WORDS = {"time", "hh", "mm", *_SUFFIX_WORDS, *_UNIT_WORDS}
_BOUT_WORDS = {"of", "bout", "event", "behavior", "behaviour", "action", "segment", "annotation"}


def split_words(heading: Cell) -> list[str]:
    """Split a heading into casefolded words, at punctuation and in camel case."""
    text = unicodedata.normalize("NFKC", cell_to_text(heading))
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text)
    return re.findall(r"[^\W_]+", text.casefold())


def normalize_heading(heading: Cell) -> str:
    """Return a heading without case, spaces and punctuation."""
    return "".join(split_words(heading))


def find_column(headings: Sequence[Cell], *names: str) -> int | None:
    """Return the index of the first of ``names`` that is a heading, preferring exact spelling."""
    for name in names:
        if name in headings:
            return headings.index(name)
        for index, heading in enumerate(headings):
            if normalize_heading(heading) == normalize_heading(name):
                return index
    return None


@lru_cache(maxsize=2**12)
def _rank_roles(heading: Cell) -> dict[str, int]:
    """Return the roles that a heading can denote, each with a rank; lower is more certain.

    The order is: the role's own name, a common synonym, either with "id", a fallback synonym.
    """
    words = split_words(heading)
    ranks: dict[str, int] = {}
    for role, synonyms in _ROLE_HEADINGS.items():
        stem = [word for word in words if role not in ("start", "end") or word not in _BOUT_WORDS]
        suffix_words = _TIME_SUFFIX_WORDS if role in TIME_ROLES else _SUFFIX_WORDS
        while len(stem) > 1 and stem[-1] in suffix_words:
            stem.pop()
        if stem[:1] in (["time"], ["frame"], ["t"]) and stem[1:] in (["start"], ["end"], ["stop"]):
            stem.pop(0)
        suffix = "(time|frame|s)$" if role in TIME_ROLES else "s$"
        spellings = {"".join(words), "".join(stem), re.sub(suffix, "", "".join(stem))} - {""}
        common, _, fallback = synonyms.partition("; ")
        for rank, names in {0: role, 1: common, _FALLBACK_RANK: fallback}.items():
            if spellings.intersection(names.split(", ")):
                ranks.setdefault(role, rank + 2 * (words[-1] in _IDENTIFIER_WORDS))
    return ranks


def match_roles(headings: Sequence[Cell]) -> dict[str, list[int]]:
    """Return, for each role that occurs, the indices of the best matching headings."""
    ranks: dict[str, dict[int, int]] = {}
    for index, heading in enumerate(headings):
        if isinstance(heading, str) and not heading[:1].isdigit():
            for role, rank in _rank_roles(heading).items():
                ranks.setdefault(role, {})[index] = rank
    return {
        role: [index for index, rank in role_ranks.items() if rank == min(role_ranks.values())]
        for role, role_ranks in ranks.items()
    }


def is_common_heading(heading: Cell, role: str) -> bool:
    """Return whether ``heading`` denotes ``role`` by more than a fallback synonym."""
    return _rank_roles(heading).get(role, _FALLBACK_RANK) < _FALLBACK_RANK


def parse_unit(heading: Cell) -> str | None:
    """Return the time unit that a heading states. The first applies, as in "End - ss.msec"."""
    words = split_words(heading)
    if "frame" in "".join(words) or words in (["index"], ["unnamed", "0"]):
        return "frames"
    return next((_UNIT_WORDS[word] for word in words if word in _UNIT_WORDS), None)


def is_unit_row(cells: Sequence[Cell]) -> bool:
    """Return whether a row consists of units, and so is the second line of a header."""
    return all(set(split_words(cell)) <= {*_TIME_SUFFIX_WORDS, "fps", "hz"} for cell in cells)
