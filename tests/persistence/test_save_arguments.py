import pytest

import sklearn_vnmf as sv
from tests.persistence.helpers import save_and_load


def test_save_model_stores_range_parameter_as_tuple(path):
    assert save_and_load(sv.TemporalEmbedding(lags=range(1, 3)), path).lags == (1, 2)


def test_save_model_reports_missing_directory(model, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"Cannot write .*model: there is no directory"):
        sv.save_model(model, tmp_path / "missing" / "model")
