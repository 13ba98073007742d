"""Tracing of a clip through a fitted pipeline, up to the point where its streams are sequences."""

from typing import Any, NamedTuple

from sklearn.pipeline import FeatureUnion

from .._utils.introspection import flatten_steps
from ..clips.clip import Clip
from ..clips.validation import as_clip, split_rows


class Stream(NamedTuple):
    """One cell of a clip's row, with the intermediate results that produced it."""

    name: str  #: The name of its branch in a ``FeatureUnion``.
    cell: Clip
    field: Clip  #: The last intermediate result that had a height and a width.
    video: Clip  #: The last video before the pipeline branched.


def trace_streams(steps: list[Any], video: Clip) -> tuple[list[Stream], list[Any]]:
    """Apply ``steps`` until all cells are sequences, or the next output would be a numeric table.

    Return the streams at that point, and the remaining steps.
    """
    X, streams = [video], [Stream("stream", video, video, video)]
    while len(steps) > 1 and any(stream.cell.ndim > 2 for stream in streams):
        X, next_streams = _trace_step(steps[0], X, streams)
        if not next_streams:
            break
        streams, steps = next_streams, steps[1:]
        if len(streams) == 1 and streams[0].cell.description.is_video:
            streams = [streams[0]._replace(video=streams[0].cell)]
    return streams, steps


def _trace_step(step: Any, X: Any, streams: list[Stream]) -> tuple[Any, list[Stream]]:
    """Return the output of ``step`` and its streams. A numeric table has no streams."""
    output = step.transform(X)
    rows = split_rows(output, "sequence")
    if rows is None:
        return output, []
    cells = [as_clip(cell, "any") for cell in rows[0]]
    origins = _trace_branches(step, X, streams) if isinstance(step, FeatureUnion) else streams
    if len(origins) != len(cells):
        names = ["stream"] if len(cells) == 1 else [f"stream{i}" for i in range(len(cells))]
        origins = [streams[0]._replace(name=name) for name in names]
    return output, [
        origin._replace(cell=cell, field=cell if cell.ndim > 2 else origin.field)
        for origin, cell in zip(origins, cells, strict=True)
    ]


def _trace_branches(union: FeatureUnion, X: Any, streams: list[Stream]) -> list[Stream]:
    """Trace each branch of ``union`` separately, to obtain the names and fields of its streams."""
    union_streams, numeric_branch_names = [], []
    for name, branch in union.transformer_list:
        if isinstance(branch, str) and branch == "drop":
            continue
        branch_X, branch_streams = X, streams
        for step in flatten_steps(branch):
            branch_X, branch_streams = _trace_step(step, branch_X, branch_streams or streams)
        if not branch_streams:
            numeric_branch_names.append(name)
        elif len(branch_streams) == 1:
            union_streams.append(branch_streams[0]._replace(name=name))
        else:
            union_streams += [s._replace(name=f"{name}__{s.name}") for s in branch_streams]
    if numeric_branch_names:  # Their columns form one last cell.
        union_streams.append(streams[0]._replace(name="+".join(numeric_branch_names)))
    return union_streams
