"""
Tutorial: from unlabelled video to a results table
==================================================

Measure the effect of a treatment on behaviour, starting from videos without any annotation. Label
a few suggested segments, train a segmenter, validate it, and compare the conditions.

The animals are simulated, and the simulation's timelines replace the person who labels. With your
own videos, skip the first step, and label in the :doc:`annotation page </annotation_page>`:

.. code-block:: sh

    sklearn-vnmf annotate videos.csv -o labels.csv
    sklearn-vnmf train labels.csv -o model.vnmf
    sklearn-vnmf predict model.vnmf videos.csv --bouts bouts.csv
    sklearn-vnmf compare bouts.csv --by treatment -o conditions.png

These commands replace all the steps below except the validation.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import tifffile

import sklearn_vnmf as sv
from sklearn_vnmf.plotting import ConditionDisplay, EthogramDisplay

# %%
# Simulate the experiment
# -----------------------
#
# Three controls and three treated animals are filmed from above. The treated animals never groom.
# The table ``videos.csv`` has a row for each video, with its subject and its treatment.

temporary_directory = tempfile.TemporaryDirectory()
data_directory = Path(temporary_directory.name)
duration = 30
actions = {"control": ["run", "rear", "groom"], "treated": ["run", "rear"]}
video_rows, true_timelines = [], []
for seed, treatment in enumerate(actions):
    clips, timelines, _ = sv.datasets.make_recordings(
        3, view="top", actions=actions[treatment], seconds=duration, random_state=seed
    )
    true_timelines += timelines
    for clip in clips:
        subject = f"mouse{len(video_rows) + 1}"
        path = data_directory / f"{subject}.tif"
        tifffile.imwrite(path, clip.source, imagej=True, metadata={"axes": "TYX", "fps": clip.fps})
        video_rows.append({"file": path.name, "subject": subject, "treatment": treatment})
sv.datasets.write_table(data_directory / "videos.csv", video_rows)

# %%
# List the recordings
# -------------------
#
# Each recording keeps the columns of its row as ``metadata``. Hold out one animal of each condition
# for validation.

recordings = sv.datasets.list_recordings(data_directory / "videos.csv")
train_indices, test_indices = [0, 1, 3, 4], [2, 5]
train_recordings = [recordings[index] for index in train_indices]
print(recordings[0].metadata["subject"], recordings[0].metadata["treatment"])

# %%
# Label the suggested segments
# ----------------------------
#
# :func:`~sklearn_vnmf.suggest_segments` implements :doc:`active learning </active_learning>`.
# Without labels, its segments cover the variety of the movements. To label more, call it again with
# the labels so far: it then favours the segments about which the model is uncertain. Time that is
# not yet labelled must be ``UNSCORED``, since a gap in a timeline is background.


def replace_interval(timeline, new_timeline, start, end):
    """Return ``timeline`` with the bouts of ``new_timeline`` from ``start`` to ``end``."""
    before = [(bout[0], min(bout[1], start), bout[2]) for bout in timeline]
    within = [(max(bout[0], start), min(bout[1], end), bout[2]) for bout in new_timeline]
    after = [(max(bout[0], end), bout[1], bout[2]) for bout in timeline]
    return [bout for bout in before + within + after if bout[0] < bout[1]]


options = {"memory": data_directory / "cache", "random_state": 0}
labels = [[(0, duration, sv.UNSCORED)] for _ in train_recordings]
for index, start, end in sv.suggest_segments(train_recordings, labels, n_segments=20, **options):
    true_timeline = true_timelines[train_indices[index]]
    labels[index] = replace_interval(labels[index], true_timeline, start, end)

# %%
# Train and validate
# ------------------
#
# Fit the segmenter on these 20 segments of two seconds. With the same ``memory`` and
# ``random_state``, it reuses the cached features. Suggested segments are not a random sample, so
# estimate the accuracy on completely annotated recordings of other animals. Expect lower scores on
# real video than in this simulation.

model = sv.make_segmenter(**options).fit(train_recordings, labels)
predicted = model.predict(recordings)

test_annotated = [true_timelines[index] for index in test_indices]
test_predicted = [predicted[index] for index in test_indices]
for metric in (sv.metrics.frame_accuracy, sv.metrics.bout_f1):
    score = metric(test_annotated, test_predicted, predicted_unscored="wrong")
    print(f"{metric.__name__}: {score:.2f}")
EthogramDisplay(test_annotated[0], test_predicted[0]).plot()

# %%
# Write the results table
# -----------------------
#
# :func:`~sklearn_vnmf.metrics.bout_table` has a row for each recording and behaviour, with the
# columns of ``videos.csv``. ``write_table`` also writes Excel files.

rows = sv.metrics.bout_table(predicted, recordings=recordings, labels=model.classes_)
sv.datasets.write_table(data_directory / "bouts.csv", rows)
for row in rows:
    print("{subject}  {treatment}  {label:5}  {count} bouts  {total_duration:4.1f} s".format(**row))
temporary_directory.cleanup()

# %%
# Compare the conditions
# ----------------------
#
# The animal is the unit of analysis. A point is an animal, and a bar is the 95% confidence interval
# of the mean, from Student's t distribution.

for row in sv.metrics.compare_conditions(rows, "total_duration", by="treatment"):
    print("{label:5}  {condition}  {mean:4.1f} s  ({low:.1f} to {high:.1f})".format(**row))
ConditionDisplay(rows, "total_duration", by="treatment").plot()
plt.show()

# %%
# Next steps
# ----------
#
# :doc:`Distance, speed and zone visits </locomotion>` need no labels. If the behaviours are not
# known in advance, start with :doc:`motif discovery </motifs>`.
