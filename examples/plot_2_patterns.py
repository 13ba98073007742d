"""
Learning patterns
=================

Learn local patterns of flow without labels. Hue encodes the direction of motion.
"""

import matplotlib.pyplot as plt
from sklearn.pipeline import make_pipeline

from sklearn_vnmf import FigureCrop, OpticalFlowVNMF, VNMFPatterns
from sklearn_vnmf.datasets import make_actions
from sklearn_vnmf.plotting import ActivationDisplay, EnergyDisplay, PatternDisplay

clips, y, _ = make_actions(2)
cropped = FigureCrop().fit_transform(clips)
stream = make_pipeline(OpticalFlowVNMF(), VNMFPatterns(response="sparse", random_state=0))
stream.fit(cropped)
PatternDisplay.from_estimator(stream[-1])

# %%
# Each iteration records the energy of a different mini-batch, so the curve is noisy. The
# activations are sparse: each frame's flow is a sum of a few patterns.
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
EnergyDisplay.from_estimator(stream[-1], ax=left)
ActivationDisplay.from_estimator(stream, cropped[y == "walk"][0, 0], frame=20, ax=right)
plt.show()
