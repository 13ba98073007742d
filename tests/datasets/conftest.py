import numpy as np
import pytest

from tests.helpers import write_video


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The working directory, with the videos a.mkv and b.mkv: 4 s of 120 x 80 pixels at 5 fps."""
    monkeypatch.chdir(tmp_path)
    for value, name in enumerate("ab"):
        write_video(f"{name}.mkv", np.full((20, 80, 120), value, np.uint8), fps=5)
    return tmp_path
