"""
Tracking, locomotion and zones
==============================

Track pairs of simulated mice, measure their locomotion, and compare two conditions. Nothing is
trained or annotated. For your own files, pass a video's path to ``track_subjects``.
"""

import matplotlib.pyplot as plt
import numpy as np

import sklearn_vnmf as sv
from sklearn_vnmf.plotting import ConditionDisplay, OccupancyDisplay, TrajectoryDisplay

X, _, _, true_tracks = sv.datasets.make_recordings(
    2, view="top", paired=True, seconds=60, return_tracks=True
)
video = sv.Clip(X[0].source, fps=10)  # The frames alone, without the simulation's tracks.
tracks = sv.track_subjects(video, n_subjects=2)

# The order of the tracks is arbitrary, so the error is that of the better assignment.
errors = min(
    (
        np.linalg.norm(tracks.positions[:, order] - true_tracks[0].positions, axis=-1)
        for order in ([0, 1], [1, 0])
    ),
    key=np.nanmean,
)
print(f"Median position error: {np.nanmedian(errors):.1f} px")
print(f"Contacts: {len(tracks.contacts)}")

# %%
# A zone is a rectangle, a circle or a polygon, in pixels or in percent of the arena. The
# trajectories show each subject, and the occupancy map sums their times.

zones = {"centre": ("25%", "25%", "50%", "50%")}
_, (left_axes, right_axes) = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
TrajectoryDisplay(tracks, video=video, zones=zones).plot(left_axes)
OccupancyDisplay(tracks, video=video, zones=zones, n_cells=16).plot(right_axes)

subjects = [sv.Clip(video, tracks=tracks, subject=name) for name in tracks.subjects]
for row in sv.metrics.summarize_locomotion(subjects, zones=zones, pixels_per_cm=2.5):
    print(
        "{subject}: {distance:.0f} cm, immobile for {immobile_seconds:.0f} s, "
        "{centre_entries} entries into the centre".format(**row)
    )

# %%
# Compare six controls with six treated animals, which run more often. Each is alone in its arena.
# A point is an animal, and a bar is the 95% confidence interval of the mean.

actions = {"control": ["run", "turn", "groom", "rear"], "treated": ["run", "rear"]}
rows = []
for seed, treatment in enumerate(actions):
    X, _, _ = sv.datasets.make_recordings(
        6, view="top", actions=actions[treatment], random_state=seed
    )
    for index, clip in enumerate(X):
        (row,) = sv.metrics.summarize_locomotion(sv.track_subjects(clip), pixels_per_cm=2.5)
        rows.append(row | {"animal": f"{treatment} {index}", "treatment": treatment})

_, all_axes = plt.subplots(1, 2, figsize=(8, 3.8), layout="constrained")
for axes, measure in zip(all_axes, ["distance", "immobile_fraction"], strict=True):
    ConditionDisplay(rows, measure, by="treatment").plot(axes)
plt.show()
