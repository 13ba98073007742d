import pytest

from sklearn_vnmf import UNSCORED, name_motifs
from sklearn_vnmf.datasets import write_table

TIMELINE = [
    (0, 1, "motif 01", 0.9),
    (1, 2, "motif 02", 0.8),
    (2, 3, None),
    (3, 4, "motif 03", 0.7),
    (4, 5, "motif 04", 0.6),
    (5, 6, UNSCORED),
    (6, 7, "motif 10", 0.5),
    (8, 9, "motif 01", 0.5),
    (10, 11, "motif 02", 0.5),
]
EXPECTED = [(0, 2, "walk"), (2, 4, None), (4, 7, UNSCORED), (8, 9, "walk"), (10, 11, "walk")]


def get_named_bouts(names):
    (timeline,) = name_motifs([TIMELINE], names)
    return [segment[:3] for segment in timeline]


@pytest.mark.parametrize("empty_name", ["", None, float("nan"), "-", "NA", "?", "(Not scored)"])
def test_equal_names_merge_and_unnamed_motifs_are_unscored(empty_name):
    names = {"motif 01": "walk", 2: "walk", "Motif 3": "Background", "motif 04": empty_name}
    assert get_named_bouts(names) == EXPECTED


def test_names_that_differ_in_case_merge():
    with pytest.warns(UserWarning, match="count as one class"):
        assert get_named_bouts({1: "walk", 2: "Walk", 3: "background"}) == EXPECTED


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_names_are_read_from_a_table(tmp_path, suffix):
    names = {"motif 01": "walk", 2: "walk", "motif 03": "(background)", "motif 04": None}
    rows = [{"Notes": "x", "Name": name, "Motif": motif} for motif, name in names.items()]
    write_table(tmp_path / f"names{suffix}", rows)
    assert get_named_bouts(tmp_path / f"names{suffix}") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("motif 01,walk\nmotif 02,run\n", "names.csv must have the columns 'motif' and 'name'"),
        ("motif,name\nmotif 01,\nmotif 02,background\n", "names.csv gives none of the motifs"),
        ("motif,name\nmotif 01,walk\n1,run\n", "row 3: '1' is listed twice"),
        ("motif,name\nwalk,motif 01\n", "row 2: expected a motif such as 'motif 03', got 'walk'"),
        ("motif,name\n1,run\n2,walk, fast\n3,rest\n", "row 3: it has more cells than the header"),
    ],
)
def test_invalid_table_is_rejected(tmp_path, content, message):
    (tmp_path / "names.csv").write_text(content)
    with pytest.raises(ValueError, match=message):
        get_named_bouts(tmp_path / "names.csv")


def test_invalid_arguments_are_rejected():
    with pytest.raises(ValueError, match="timelines: expected a motif such as 'motif 03'"):
        name_motifs([[(0, 1, "groom")]], {1: "walk"})
    with pytest.raises(ValueError, match="names must be a dict or the path of a table"):
        get_named_bouts(["walk"])
