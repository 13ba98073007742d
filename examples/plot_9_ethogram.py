"""
From annotated recordings to an ethogram
========================================

Train on three simulated recordings, and evaluate on two unseen subjects. The figures pause between
bouts and are motionless while they crouch, and an arm signal can overlap any other behaviour. For
your own files, get ``X, y, groups`` from ``load_recordings``.
"""

import matplotlib.pyplot as plt

import sklearn_vnmf as sv

X, y, groups = sv.datasets.make_recordings(5, seconds=60, overlap=True)
model = sv.make_segmenter(random_state=0).fit(X[:3], y[:3])
annotated, predicted = y[3:], model.predict(X[3:])

print(f"Frame accuracy: {sv.metrics.frame_accuracy(annotated, predicted):.2f}")
print(f"Bout F1:        {sv.metrics.bout_f1(annotated, predicted):.2f}")
sv.plotting.EthogramDisplay(annotated[0], predicted[0]).plot()

# %%
# Summary statistics: each behaviour's bout count, total duration and latency in one recording, and
# the agreement of predicted and annotated durations in both recordings.

for row in sv.metrics.bout_table(predicted[0]):
    summary = "{label:7} {count} bouts, {total_duration:4.1f} s, latency {latency:4.1f} s"
    print(summary.format(**row))
sv.plotting.DurationDisplay(annotated, predicted).plot()
plt.show()
