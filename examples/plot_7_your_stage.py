"""
A custom stage
==============

Add a stream of temporal differences. Like the built-in stages, the stage below is lazily evaluated,
cached and saved with the model, and it works with explanations and timelines.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline

import sklearn_vnmf as sv
from sklearn_vnmf.plotting import PatternDisplay


class FrameDifference(sv.Stage):
    """The absolute difference between frames t + ``lag`` and t - ``lag``."""

    needs, gives = "grey", "grey"

    def __init__(self, lag=2, memory=None):
        self.lag = lag
        self.memory = memory

    @property
    def neighbours(self):
        return -self.lag, self.lag

    def transform_frames(self, frames):  # (frames, neighbours, height, width)
        return np.abs(frames[:, 1] - frames[:, 0])


# %%
# A stream is a branch of the default pipeline's ``FeatureUnion``.
temporary_directory = tempfile.TemporaryDirectory()
patterns = sv.VNMFPatterns(8, 9, mirror=True, random_state=0)
first_stage = FrameDifference(memory=temporary_directory.name)
stream = make_pipeline(first_stage, patterns, sv.ComplexCellPooling(3, step=2))
model = sv.make_two_stream(random_state=0)
model["streams"].transformer_list.append(("difference", stream))

clips, y, _ = sv.datasets.make_actions(3, actions=["box", "jack", "walk"])
model.fit(clips[:6], y[:6])

# %%
# A model file contains no code, so pass the class as ``trusted`` when loading it.
model_path = Path(temporary_directory.name, "model.vnmf")
sv.save_model(model, model_path)
model = sv.load_model(model_path, trusted=[FrameDifference])
temporary_directory.cleanup()
print(model.predict(clips[6:]), sv.explain(model, clips[6]).patterns["difference"].round(5))

# %%
# ``FrameFunction`` wraps a plain function. Both preserve the frame times and the crop's track.
cropped = model["crop"].transform(clips[7:8])
pipeline = make_pipeline(FrameDifference(), sv.FrameFunction(np.sqrt))
difference = pipeline.fit_transform(cropped)[0, 0]
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3), width_ratios=(1, 2), layout="constrained")
left.imshow(difference[10], cmap="gray_r")
left.set(title=f"Difference at {difference.seconds()[10]:.1f} s", xticks=[], yticks=[])
PatternDisplay.from_estimator(patterns, n_columns=4, ax=right).ax_.set_title("Learned patterns")
plt.show()
