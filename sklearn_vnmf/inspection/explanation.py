"""The result of occlusion attribution."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..clips.clip import Clip
from ..timelines.segments import Segment


@dataclass
class Explanation:
    """The result of :func:`explain`.

    The relevance of a part of the features is the decrease in the label's margin when that part is
    occluded. It is negative for evidence against the label. In a clip of a periodic movement, no
    single period is necessary, so the part of a class's margin that exceeds the sum over the
    periods is distributed among them. For a bout, ``frames`` also cover its context.
    """

    #: The explained class or column of y; None for a regressor with one target, or for background.
    label: Any
    #: The label's score. For an SVC or a binary decision function it is the decision value against
    #: the closest other class; else the decision value, the log-probability or the prediction.
    #: For a bout, it is the mean log odds of the label over its scored time steps.
    margin: float
    patterns: dict[str, np.ndarray]  #: For each stream, the relevance of each pattern or feature.
    components: dict[str, np.ndarray]  #: The patterns of each stream that has learned any.
    channels: dict[str, str | None]  #: The meaning of the last axis of ``components``.
    #: The relevance of each spatial block, on the finest grid. In aligned crops, the head is up.
    where: np.ndarray
    when: np.ndarray  #: The relevance of the period that contains each of ``frames``.
    #: Up to 200 frames (N, H, W) of the streams' input, rotated back if they were aligned to the
    #: heading. H and W are 0 if that input is not a video.
    frames: np.ndarray
    frame_numbers: np.ndarray  #: Their indices in the clip.
    track: np.ndarray | None  #: Their windows (x, y, width, height) in the source.
    heat: np.ndarray  #: Positive relevance on ``frames``, from 0 to 1; zero unless ``when > 0``.
    heat_against: np.ndarray  #: Negative relevance, on the same scale; zero unless ``when < 0``.
    clip: Clip  #: The input video.
    bout: Segment | None = None  #: The explained interval and label; None for a clip model.
    times: np.ndarray | None = None  #: For a bout, the time of each of ``frames`` in seconds.
    #: For a bout, the relevance of each whole stream.
    streams: dict[str, float] = field(default_factory=dict)
