"""
Explaining a prediction
=======================

Inspect one clip of an unseen subject in the default pipeline: its crop window, its flow, the
learned patterns, and the attribution of the prediction to patterns, locations and times.
"""

import matplotlib.pyplot as plt

import sklearn_vnmf as sv
from sklearn_vnmf.plotting import ExplanationDisplay, FlowDisplay, PatternDisplay, TrackDisplay

clips, y, _ = sv.datasets.make_actions(
    5, actions=["box", "jump", "run", "walk"], frame_shape=(144, 192)
)
model = sv.make_two_stream(random_state=0).fit(clips[:16], y[:16])
clip, motion = clips[16], model["streams"]["motion"]

figure = plt.figure(figsize=(9, 6.6), layout="constrained")
axes = figure.subplot_mosaic("abc;ddd", height_ratios=(1, 2), width_ratios=(1.3, 1, 1.5))
cropped = model["crop"].transform([clip])[0, 0]
TrackDisplay.from_estimator(model["crop"], clip, ax=axes["a"])
FlowDisplay.from_estimator(motion["front"], cropped, frame=24, ax=axes["b"])
PatternDisplay.from_estimator(motion["patterns"], n_columns=6, ax=axes["c"])
ExplanationDisplay.from_estimator(model, clip, ax=axes["d"])
axes["a"].set_title("Crop window")
axes["b"].set_title("Optical flow")
axes["c"].set_title("Learned patterns")
plt.show()
