import shutil

import pytest

from sklearn_vnmf._cli.main import main
from tests._cli.helpers import SPECIAL_LABEL


@pytest.fixture(scope="session")
def special_directory(clip_directory, tmp_path_factory):
    root = shutil.copytree(clip_directory, tmp_path_factory.mktemp("special") / "clips")
    (root / "box").rename(root / SPECIAL_LABEL)
    return root


@pytest.fixture(scope="session")
def model_path(special_directory, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("model") / "model")
    assert main(["train", str(special_directory), "-o", path, "--groups", "^[^_]+", "-q"]) == 0
    return path
