"""
Motif discovery
===============

Cluster the movements in unlabelled recordings into motifs, and compare them with the simulated
behaviours. Request more motifs than there are behaviours: ``name_motifs`` merges those that get the
same name.
"""

import matplotlib.pyplot as plt

import sklearn_vnmf as sv
from sklearn_vnmf.plotting import EthogramDisplay

X, y, _ = sv.datasets.make_recordings(2, view="top", seconds=40)
motifs = sv.make_motif_segmenter(8, random_state=0).fit_predict(X)

_, (top_axes, bottom_axes) = plt.subplots(
    2, figsize=(9, 5), height_ratios=[2, 1], sharex=True, layout="constrained"
)
EthogramDisplay(None, motifs[0]).plot(top_axes)
EthogramDisplay(y[0], None).plot(bottom_axes)
top_axes.set(title="Discovered motifs", xlabel="")
bottom_axes.set(title="Simulated behaviours", xlim=(0, 40))
plt.show()
