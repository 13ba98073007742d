import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import sklearn_vnmf as sv
from tests.helpers import make_moving_patch_video


def make_translation_clip(dx, dy, seed):
    """Return a clip of a patch that moves by (dx, dy) pixels per frame."""
    return make_moving_patch_video([(4 + dx * t, 4 + dy * t) for t in range(8)], (56, 72), 16, seed)


def make_single_stream_pipeline(final_estimator):
    return make_pipeline(
        sv.FigureCrop(24),
        sv.OpticalFlowVNMF("fast"),
        sv.VNMFPatterns(4, 5, random_state=0),
        sv.ComplexCellPooling(3, normalize=False),
        sv.TemporalEmbedding(),
        clone(final_estimator),
    )


CLIPS = [make_translation_clip(3 * (i % 2), 3 * (1 - i % 2), i) for i in range(8)]
LABELS = ["down", "right"] * 4
GROUPS = np.arange(8) // 2
