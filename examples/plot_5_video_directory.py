"""
From a video directory to a timeline
====================================

Train on a directory of clips, save the model, and label a longer recording. This example first
writes simulated clips. For your own data, skip that step and set ``data_directory``.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import tifffile

import sklearn_vnmf as sv
from sklearn_vnmf.plotting import TimelineDisplay

temporary_directory = tempfile.TemporaryDirectory()
data_directory = Path(temporary_directory.name, "clips")
clips, y, subjects = sv.datasets.make_actions(5, actions=["bend", "box", "jack"], n_frames=75)
for clip, label, subject in zip(clips[:12], y[:12], subjects[:12], strict=True):
    (data_directory / label).mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(data_directory / label / f"subject{subject}_take1.tif", clip)

# %%
# A clip's class is its subdirectory, and its group is its file name up to the first underscore.
paths, labels, groups = sv.datasets.load_video_folder(data_directory, groups="^[^_]+")
model = sv.make_two_stream(memory=Path(temporary_directory.name, "cache"), random_state=0)
model_path = Path(temporary_directory.name, "model.vnmf")
sv.save_model(sv.calibrate(model, paths, labels, groups), model_path)
model = sv.load_model(model_path)
temporary_directory.cleanup()

# %%
# A fifth subject bends, rests, boxes and does jumping jacks, for three seconds each.
bend, box, jack = clips[12:]
recording = np.concatenate([bend, np.repeat(bend[-1:], 75, axis=0), box, jack])
segments = sv.label_timeline(model, sv.Clip(recording, fps=25))
for start, end, label, confidence in segments:
    print(f"{start:4.1f} to {end:4.1f} s: {label} ({confidence:.2f})")
TimelineDisplay(segments).plot()
plt.show()
