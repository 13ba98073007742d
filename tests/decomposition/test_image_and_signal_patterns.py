import numpy as np
import pytest

import sklearn_vnmf as sv
from tests.helpers import (
    make_texture,
)


def test_colour_images_yield_colour_patterns(rng):
    images = [np.dstack([make_texture((24, 24), 3 * i + c) for c in range(3)]) for i in range(4)]
    with pytest.raises(ValueError, match=r"clip 0 .* one colour image.*Clip\.from_image"):
        sv.VNMFPatterns().fit(images[:1])
    with pytest.raises(ValueError, match=r"Clip\.from_image or Clip\.from_signal"):
        sv.VNMFPatterns().fit([images[0][..., 0]])
    model = sv.VNMFPatterns(4, 5, mirror=True, random_state=0)
    cells = model.fit_transform([sv.Clip.from_image(image) for image in images])
    assert (model.components_.shape, cells[0, 0].shape) == ((4, 5, 5, 3), (1, 24, 24, 4))
    assert model.components_.any((0, 1, 2)).all()


@pytest.mark.parametrize("signed", [False, True])
def test_planted_motif_is_recovered_from_signal(signed, rng):
    motif = rng.normal(size=(9, 6)) * np.hanning(11)[1:-1, None]
    motif = motif if signed else np.abs(motif)
    signal = np.zeros((300, 6))
    for start in range(10, 280, 30):
        signal[start : start + 9] += rng.uniform(0.6, 1) * motif
    model = sv.VNMFPatterns(1, 13, response="sparse", sparsity=0.01, random_state=0)
    activations = model.fit_transform([sv.Clip.from_signal(signal)])
    assert model.components_.shape == (1, 1, 13, 6 * (1 + signed))
    reconstruction = model.inverse_transform(activations)[0, 0][0, 0]
    assert np.linalg.norm(reconstruction - signal) < 0.25 * np.linalg.norm(signal)
