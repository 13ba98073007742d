"""
Still images and signals
========================

:class:`~sklearn_vnmf.VNMFPatterns` also learns shift-invariant patterns from data other than video.
``Clip.from_image`` and ``Clip.from_signal`` define the meaning of the axes.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import signal

from sklearn_vnmf import Clip, VNMFPatterns
from sklearn_vnmf.plotting import PatternDisplay

rng = np.random.default_rng(0)


def scatter_templates(templates, shape, n_instances):
    """Sum ``n_instances`` random ``templates``, each with a random position and amplitude."""
    data = np.zeros(shape)
    for template in rng.choice(templates, n_instances):
        corner = rng.integers(np.subtract(shape, template.shape) + 1)
        region = tuple(map(slice, corner, corner + template.shape, strict=True))
        data[region] += rng.uniform(0.7, 1) * template
    return data


# %%
# Colour images of red rings, green bars and blue crosses.
y, x = np.mgrid[-4:5, -4:5]
shapes = [np.abs(np.hypot(x, y) - 3) < 0.8, np.abs(x - y) < 2, (x == 0) | (y == 0)]
colours = [(1, 0.2, 0.1), (0.2, 0.8, 0.2), (0.2, 0.4, 1)]
sprites = [shape[..., None] * colour for shape, colour in zip(shapes, colours, strict=True)]
images = [scatter_templates(sprites, (48, 48, 3), 5) for _ in range(30)]
image_model = VNMFPatterns(3, 13, random_state=0)
image_model.fit([Clip.from_image(image) for image in images])

# %%
# Six sensors, whose readings are (samples, channels) and may be negative. A pattern spans all
# channels, and shifts along time only.
t = np.linspace(-1, 1, 21)[:, None]
motifs = [np.sin(k * np.pi * t + np.arange(6) * k) * np.exp(-4 * t**2) for k in (1, 2, 3)]
shape = 400, 6
readings = [scatter_templates(motifs, shape, 6) + rng.normal(0, 0.02, shape) for _ in range(20)]
sensor_model = VNMFPatterns(3, 27, random_state=0)
sensor_model.fit([Clip.from_signal(reading) for reading in readings])

# %%
# A spectrogram is a signal with a channel for each frequency. Passed as an image instead, its
# patterns would also shift in frequency.
times = np.arange(2000) / 8000
sweeps = [(500, 3000), (3500, 2000), (1000, 1000)]
chirps = [signal.chirp(times, f0, 0.25, f1) * np.hanning(2000) for f0, f1 in sweeps]
transform = signal.ShortTimeFFT(np.hanning(128), hop=128, fs=8000)
waveforms = [scatter_templates(chirps, (32000,), 4) for _ in range(20)]
spectrograms = [np.abs(transform.stft(waveform)).T for waveform in waveforms]
audio_model = VNMFPatterns(3, 21, random_state=0)
audio_model.fit([Clip.from_signal(spectrogram) for spectrogram in spectrograms])

_, axes = plt.subplots(3, 2, figsize=(9, 7), layout="constrained")
axes[0, 0].imshow(np.minimum(images[0], 1))
axes[1, 0].plot(readings[0] / 2 + np.arange(6), lw=0.8)
axes[2, 0].imshow(spectrograms[0].T, origin="lower", aspect="auto", cmap="Greys")
models = {"Image": image_model, "Six sensors": sensor_model, "Spectrogram": audio_model}
for (left, right), (title, model) in zip(axes, models.items(), strict=True):
    left.set_title(title)
    PatternDisplay.from_estimator(model, ax=right).ax_.set_title("Learned patterns")
plt.show()
