"""
Tutorial: the thesis's system
=============================

Build the action recognition system of Guthier's *Visual Motion Processing* from its stages, and
tune it with ``GridSearchCV``. It has a motion stream and a form stream, each with a layer of simple
cells and a layer of complex cells, followed by a dynamics layer and a support vector machine (SVM).
:doc:`/papers` maps each stage to its section of the thesis.

The clips are simulated. For your own, get ``clips, y, groups`` from
:func:`~sklearn_vnmf.datasets.load_video_folder`.
"""

import tempfile

import matplotlib.pyplot as plt
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.svm import SVC

import sklearn_vnmf as sv
from sklearn_vnmf.plotting import PatternDisplay, TransitionDisplay

# %%
# Split the data by subject
# -------------------------
#
# A sample is a clip, and its group is the subject. The search uses six subjects. Two more form
# the test set, because the best score of a search is optimistically biased.

actions = ["bend", "box", "jack", "jump", "run", "walk"]
clips, y, groups = sv.datasets.make_actions(8, actions=actions)
train_count = 6 * len(actions)
train, test = slice(train_count), slice(train_count, None)

# %%
# Build the two streams
# ---------------------
#
# A stream has three stages. The first computes a field from the video: optical flow for motion, and
# the gradient amplitude for form. :class:`~sklearn_vnmf.VNMFPatterns` (the simple cells) learns
# local non-negative patterns of that field without labels, and correlates each frame with them.
# :class:`~sklearn_vnmf.ComplexCellPooling` sums the responses over overlapping blocks, which makes
# them invariant to small translations.
#
# With ``memory``, each crop and flow is computed once for all folds and candidates. A fit of the
# patterns is cached too, if it has a ``random_state``.

cache_directory = tempfile.TemporaryDirectory()
memory = cache_directory.name


def make_stream(first_stage):
    patterns = sv.VNMFPatterns(n_components=8, pattern_size=8, random_state=0, memory=memory)
    pooling = sv.ComplexCellPooling(grid=5, step=3, memory=memory)
    return Pipeline([("front", first_stage), ("patterns", patterns), ("pool", pooling)])


motion = make_stream(sv.OpticalFlowVNMF("fast", memory=memory))
form = make_stream(sv.GradientAmplitude())

# %%
# Add the dynamics layer and the classifier
# -----------------------------------------
#
# :class:`~sklearn_vnmf.SNNLDS`, a sparse non-negative linear dynamical system, encodes each pooled
# frame as a sum of a few poses, and learns the transitions between them.
# :class:`~sklearn_vnmf.FrameClassifier` fits the SVM on frames, and averages its scores over a
# clip. The thesis's clips were centred on the figure, which ``FigureCrop`` does here.

model = Pipeline(
    [
        ("crop", sv.FigureCrop(64, align=False, memory=memory)),
        ("streams", FeatureUnion([("motion", motion), ("form", form)])),
        ("dynamics", sv.SNNLDS(tol=0.01, random_state=0)),
        ("classifier", sv.FrameClassifier(SVC())),
    ]
)

# %%
# Search the hyperparameters
# --------------------------
#
# ``GroupKFold`` holds out two subjects at a time. Each fold fits all stages on its training clips,
# so no test clip influences the patterns. A parameter's name is its path in the pipeline, such as
# ``streams__motion__patterns__n_components``.

pose_counts, C_values = [12, 25, 50], [1, 30]
grid = {"dynamics__n_components": pose_counts, "classifier__estimator__C": C_values}
search = GridSearchCV(model, grid, cv=GroupKFold(3))
search.fit(clips[train], y[train], groups=groups[train])
print(search.best_params_)
print(f"Cross-validated accuracy: {search.best_score_:.2f}")
print(f"Test accuracy:            {search.score(clips[test], y[test]):.2f}")

scores = search.cv_results_["mean_test_score"].reshape(len(C_values), len(pose_counts))
_, axes = plt.subplots(figsize=(6, 3.4), layout="constrained")
axes.plot(pose_counts, scores.T, "o-", label=[f"C = {C}" for C in C_values])
axes.set(xlabel="Poses", ylabel="Cross-validated accuracy", xticks=pose_counts, ylim=(0, 1.05))
axes.legend(loc="lower right")

# %%
# Ablate the dynamics layer
# -------------------------
#
# ``"passthrough"`` removes a step, so the SVM classifies the pooled features directly. The test set
# has only twelve clips, so a difference of one clip is 0.08.

best_model = search.best_estimator_
ablated_model = clone(best_model).set_params(dynamics="passthrough").fit(clips[train], y[train])
print(f"Test accuracy without SNNLDS: {ablated_model.score(clips[test], y[test]):.2f}")

# %%
# Inspect the layers
# ------------------
#
# The patterns of the first layer are local movements, whose hue encodes the direction, and edges.

_, all_axes = plt.subplots(1, 2, figsize=(9, 2.6), layout="constrained")
for axes, name in zip(all_axes, ["motion", "form"], strict=True):
    PatternDisplay.from_estimator(best_model["streams"][name]["patterns"], n_columns=4, ax=axes)
    axes.set_title(f"Patterns of {name}")

# %%
# The transition matrix predicts each frame's poses from those of the previous frame. It is easiest
# to read for a few poses of one periodic action, so fit a small layer on the motion stream of four
# longer jumping jacks. Its transitions form a cycle.

jack_clips, _, _ = sv.datasets.make_actions(4, actions=["jack"], n_frames=100)
jack_crops = best_model["crop"].transform(jack_clips)
jack_features = best_model["streams"]["motion"].transform(jack_crops)
dynamics = sv.SNNLDS(4, random_state=0).fit(jack_features)
activations = dynamics.transform(jack_features)[0, 0]  # Clip 0, stream 0: (frames, poses).
_, (left_axes, right_axes) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
TransitionDisplay.from_estimator(dynamics, ax=left_axes)
right_axes.plot(activations.seconds(), activations, label=[str(pose) for pose in range(4)])
right_axes.legend(title="Pose", loc="center left", bbox_to_anchor=(1, 0.5))
right_axes.set(title="Poses of a jumping jack", xlabel="Time (s)", ylabel="Activation")
cache_directory.cleanup()
plt.show()

# %%
# Next steps
# ----------
#
# The frames and the patterns are small here, so that the search takes seconds. :doc:`/papers`
# evaluates the system at the thesis's sizes on real video, where the dynamics layer does not
# improve the accuracy. For your own classification task, start with
# :func:`~sklearn_vnmf.make_two_stream`, which is built from the same kind of stages.
