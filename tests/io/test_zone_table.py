import pytest

from sklearn_vnmf import Clip
from sklearn_vnmf.datasets import read_zones


def test_zone_table(tmp_path):
    path = tmp_path / "zones.csv"
    path.write_text(
        "Zone;File;Arena;x;y;width;height;radius\n"
        "nest;b;A01;1;2;3;4\nnest;;;12,5%;0;10;20\nfood;;;5,5;6;;;7\n"
        "arm;;A1;0;0\narm;;A1;9;0\narm;;A1;0;9\n"
    )
    clips = [Clip("a.mp4"), Clip("b.mp4")]
    clips[1].metadata = {"arena": "A1"}
    general, specific = read_zones(path, clips)
    assert general == {"nest": ["12.5%", 0, 10, 20], "food": [5.5, 6, 7]}
    assert specific == general | {"nest": [1, 2, 3, 4], "arm": [[0, 0], [9, 0], [0, 9]]}
    with pytest.warns(UserWarning, match="none of the recordings: nest b A01, arm A1"):
        read_zones(path, clips[:1])
    with pytest.raises(ValueError, match="Pass recordings"):
        read_zones(path)
    path.write_text("zone,x,y,width\nnest,1,2,3")
    with pytest.raises(ValueError, match="row 2: a zone must have"):
        read_zones(path)


def test_radius_determines_the_decimal_mark(tmp_path):
    (tmp_path / "zones.csv").write_text("zone;x;y;radius\nfood;50;60;12,125\n")
    assert read_zones(tmp_path / "zones.csv") == {"food": [50, 60, 12.125]}
