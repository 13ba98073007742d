"""
Optical flow
============

Estimate the flow of a running figure with each preset, and with scikit-image's TV-L1 as a custom
``solver``. The titles give the mean endpoint error on the figure, in pixels.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.registration import optical_flow_tvl1

from sklearn_vnmf import OpticalFlowVNMF
from sklearn_vnmf.datasets import make_actions
from sklearn_vnmf.plotting import FlowDisplay


def compute_tvl1_flow(first, second):
    dy, dx = optical_flow_tvl1(first, second)  # scikit-image returns (dy, dx).
    return np.stack([dx, dy], axis=-1)


clips, _, _, flows = make_actions(
    1, actions=["run"], n_frames=2, frame_shape=(192, 256), return_flow=True
)
true_flow = flows[0][0]
stages = {preset: OpticalFlowVNMF(preset) for preset in ("fast", "balanced", "accurate")}
stages["TV-L1"] = OpticalFlowVNMF(solver=compute_tvl1_flow)

_, axes = plt.subplots(2, 3, figsize=(9, 5), layout="constrained")
axes[0, 0].imshow(clips[0][0], cmap="gray")
axes[0, 0].set(title="frame", xticks=[], yticks=[])
FlowDisplay(true_flow, longest=8).plot(axes[0, 1]).ax_.set_title("ground truth")
for ax, (name, stage) in zip(axes.flat[2:], stages.items(), strict=True):
    flow = stage.fit_transform(clips)[0, 0][0]  # Clip 0, stream 0, frame 0.
    error = np.linalg.norm(flow - true_flow, axis=-1)[true_flow.any(axis=-1)].mean()
    FlowDisplay(flow, longest=8).plot(ax).ax_.set_title(f"{name}: {error:.2f}")
plt.show()
