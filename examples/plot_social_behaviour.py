"""
Social behaviours of a pair
===========================

Each subject of a video is one recording, with its own timeline. Its partner's distance and bearing
are among its features, so a segmenter can tell following from running, and sniffing from resting.
For your own files, get ``X, y, groups`` from ``load_recordings("pairs.csv", n_subjects=2)``.
"""

import matplotlib.pyplot as plt

import sklearn_vnmf as sv

X, y, groups = sv.datasets.make_recordings(
    8, view="top", paired=True, actions=["run", "groom", "follow", "sniff"], seconds=50
)

# %%
# The clips carry the simulation's tracks. The dot marks the subject whose behaviour is named.

_, all_axes = plt.subplots(1, 3, figsize=(9, 2.6), layout="constrained")
first_pair_bouts = {bout.label: (X[index], bout) for index in (0, 1) for bout in y[index]}
for axes, label in zip(all_axes, ["follow", "approach", "sniff"], strict=True):
    clip, bout = first_pair_bouts[label]
    frame_index = int(clip.fps * (bout.start + bout.end) / 2)
    position = clip.tracks.positions[frame_index, clip.tracks.get_subject_index(clip.subject)]
    axes.imshow(clip.source[frame_index], cmap="gray", vmin=0, vmax=255)
    axes.plot(*position, "o", color="tab:orange")
    axes.set(title=label, xticks=[], yticks=[])

# %%
# Train on three pairs, and evaluate on the fourth. The subjects of a pair share a group, so a
# grouped split never separates them.

model = sv.make_segmenter(random_state=0).fit(X[:6], y[:6], bouts__groups=groups[:6])
annotated, predicted = y[6:], model.predict(X[6:])
print(f"Frame accuracy: {sv.metrics.frame_accuracy(annotated, predicted):.2f}")
print(f"Bout F1:        {sv.metrics.bout_f1(annotated, predicted):.2f}")

labels = ["follow", "approach", "sniff", "run", "groom"]
_, all_axes = plt.subplots(2, figsize=(9, 5.5), sharex=True, layout="constrained")
for index, axes in enumerate(all_axes):
    sv.plotting.EthogramDisplay(annotated[index], predicted[index], labels=labels).plot(axes)
    axes.set_title(X[6 + index].subject, loc="left")
plt.show()
