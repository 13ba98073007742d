import os

os.environ["SCIPY_ARRAY_API"] = "1"  # If unset when SciPy loads, one estimator check is skipped.
os.environ["MPLBACKEND"] = "agg"
os.environ["OMP_NUM_THREADS"] = "1"  # More threads are slower on the tests' small matrices.

import numpy as np
import pytest

from sklearn_vnmf import make_two_stream
from sklearn_vnmf.datasets import make_actions
from tests.helpers import write_video


def pytest_configure(config):
    """Restore the cache's filter for joblib's timing warning, which pytest resets."""
    config.addinivalue_line("filterwarnings", "ignore:Persisting input arguments")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def actions():
    """Clips, labels and groups of four subjects who perform three actions."""
    return make_actions(4, actions=["box", "walk", "wave2"], n_frames=24, frame_shape=(60, 80))


@pytest.fixture(scope="session")
def clip_directory(actions, tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    for clip, label, subject in zip(*actions, strict=True):
        (root / label).mkdir(exist_ok=True)
        write_video(root / label / f"p{subject}_{label}.mkv", clip)
    return root


@pytest.fixture(scope="session")
def model(actions):
    """The default pipeline, fitted on all subjects but the last."""
    clips, y, _ = actions
    return make_two_stream(random_state=0).fit(clips[:9], y[:9])
