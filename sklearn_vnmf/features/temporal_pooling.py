"""One row per clip, from statistics over time."""

from typing import Any

import numpy as np

from .._utils import constraints
from ..base import Stage
from ..clips.clip import Clip
from ..clips.estimator import check_channels, pack_cells
from ..clips.feature_names import ColumnGroup, get_frame_axes
from ..clips.joined import get_joined_clips
from .pooling import compute_segment_weights


class TemporalPooling(Stage):
    """Summarize each sequence (T, D) in one row of a numeric 2-D array.

    The row holds the mean over the whole clip, then the standard deviation, then the mean over each
    segment, which preserves the order of events. Segments are equal fractions of the clip, so the
    number of columns does not depend on the clip's length.

    The columns have names such as ``motion__block3__pattern5__mean``: the stream, the block in
    row-major order, the pattern, and ``mean``, ``std`` or the segment, as in ``segment0``.

    Parameters
    ----------
    n_segments : int, default=3
        Number of segments. With 0, the result is invariant to the order of the frames.
    deviation : bool, default=True
        Whether to include the standard deviation.
    frame_shape : (int,), default=None
        Features per frame if X is a numeric 2-D array; by default each row is one frame. Ignored if
        X holds clips.

    See Also
    --------
    TemporalEmbedding : Compares whole sequences, and is more accurate.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import TemporalPooling
    >>> TemporalPooling(2).fit_transform([np.array([[0.0], [0.0], [2.0], [2.0]])])
    array([[1., 1., 0., 2.]], dtype=float32)
    """

    needs = "sequence"
    _pools_time = True
    _constraints = {"n_segments": constraints.allow_integers(0), "deviation": constraints.BOOLEAN}

    def __init__(
        self, n_segments: int = 3, *, deviation: bool = True, frame_shape: Any = None
    ) -> None:
        self.n_segments = n_segments
        self.deviation = deviation
        self.frame_shape = frame_shape

    def _describe_columns(self, clip: Clip, is_table: bool) -> list[ColumnGroup]:
        statistics = ["mean", "std"] if self.deviation else ["mean"]
        statistics += [f"segment{index}" for index in range(self.n_segments)]
        groups = self._describe_input(clip, is_table)
        return [(inputs, [*axes, (name, None)]) for name in statistics for inputs, axes in groups]

    def _describe_input(self, clip: Clip, is_table: bool) -> list[ColumnGroup]:
        """Return the layout of the features in one frame."""
        if is_table and self.frame_shape is None:
            return [((0, clip.shape[1]), [])]
        if is_table:
            return [(None, get_frame_axes(clip))]
        streams = get_joined_clips(clip)
        stream_axes = enumerate(map(get_frame_axes, streams))
        if len(streams) > 1 and streams[-1].is_plain and len(streams[-1]) == 1:
            # Scalar columns are merged into a last stream, so the input names would not match.
            return [(None, [(f"stream{i}", None), *axes]) for i, axes in stream_axes]
        return [((i, i + 1), axes) for i, axes in stream_axes]

    def _transform_clips(self, clips: list[Clip], is_table: bool) -> np.ndarray:
        check_channels(clips, clips[0].shape[1], clips[0].name)
        return pack_cells(self._map_clips(self._pool_clip, clips), is_table=True)

    def _pool_clip(self, clip: Clip) -> np.ndarray:
        frames = np.asarray(clip, float)
        statistics = [frames.mean(0)]
        if self.deviation:
            statistics.append(frames.std(0))
        if self.n_segments:
            statistics.extend(compute_segment_weights(len(frames), self.n_segments) @ frames)
        return np.concatenate(statistics, dtype=np.float32)
