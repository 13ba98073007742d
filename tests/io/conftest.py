import pytest

from tests.annotation_helpers import make_study


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path)
