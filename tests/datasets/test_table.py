import pytest

from sklearn_vnmf.datasets import has_times, load_table
from sklearn_vnmf.datasets._table import find_table_clips
from tests.annotation_helpers import add_video, make_study, write_file


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path)


def test_load_table_of_whole_clips(study):
    text = "Clips\nIndex;Video;Class;Subject\n1;.\\a.mkv;Up;anna\n2;b;up ;bo\n3;c.mkv;down;Anna"
    assert not has_times(write_file(study, text))
    with pytest.warns(UserWarning, match="count as one"):
        clips, y, groups = load_table(study / "table.csv")
    assert clips == [str(study / f"{name}.mkv") for name in "abc"]
    assert (y.tolist(), groups.tolist()) == (["Up", "Up", "down"], ["anna", "bo", "anna"])
    text = 'file,label,fps,region\na.mkv,1,5,"0,0,8,8"\na.mkv,2,,8 0 8 4'
    clips, y, groups = load_table(write_file(study, text))
    assert [(clip.fps, clip.shape) for clip in clips] == [(5, (100, 8, 8)), (None, (100, 4, 8))]
    assert (y.tolist(), groups) == (["1", "2"], None)
    with pytest.raises(ValueError, match="One file is in two classes"):
        load_table(write_file(study, "file,label\na.mkv,x\na.mkv,y"))
    with pytest.raises(ValueError, match="row 3: 'label' is empty"):
        load_table(write_file(study, "file,label\na.mkv,x\nb.mkv,"))


def test_load_table_ignores_unrelated_columns(study):
    text = "class id,class,First name,Last name,video,frames\n1,x,A,B,a,100\n2,y,C,D,b,100"
    assert load_table(write_file(study, text))[1].tolist() == ["x", "y"]
    with pytest.raises(ValueError, match="names both"):
        load_table(write_file(study, "file,label\na.mkv,x\nb.mkv,x"), videos=study / "c.mkv")


def test_load_table_cuts_bouts_into_clips(study):
    table = write_file(study, "file,start,end,label\na,1,2.5,x\na,3,4,y\nb,9,10,x")
    clips, y, groups = load_table(table)
    assert has_times(table)
    assert [(clip.start, clip.stop) for clip in clips] == [(10, 25), (30, 40), (90, 100)]
    assert (y.tolist(), groups.tolist()) == (["x", "y", "x"], ["a.mkv", "a.mkv", "b.mkv"])


def test_end_column_without_start_raises(study):
    with pytest.raises(ValueError, match="none named 'start'"):
        load_table(write_file(study, "file,strat,end,label\na,1,2,x\nb,3,4,y"))


def test_clip_groups_keep_subjects_together(study):
    add_video(study, "d.mkv")
    text = "file,label,subject,group\na,x,p1,pre\nb,y,p1,post\nc,y,p2,pre\nd,x,p2,post"
    dataset = find_table_clips(write_file(study, text))
    assert dataset.groups.tolist() == ["p1", "p1", "p2", "p2"]
    assert "Grouped by: the column 'subject'" in dataset.validate_for_scoring().format_summary()
    with pytest.warns(UserWarning, match="subjects p1, p2 in several groups"):
        groups = load_table(study / "table.csv", group_column="group")[2]
    assert groups.tolist() == ["pre", "post", "pre", "post"]


def test_predicted_clip_labels_combine_with_original_table(study):
    table = write_file(study, "file,label,group\na,x,g1\nb,y,g1")
    predictions = write_file(study, "file,label,confidence\nc,y,0.9\nd,,0.3", "new.csv")
    with pytest.warns(UserWarning, match=r"without a label: new\.csv, row 3"):
        _, y, groups = load_table([table, predictions])
    assert (y.tolist(), groups.tolist()) == (["x", "y", "y"], ["g1", "g1", "c.mkv"])
    with pytest.raises(ValueError, match="cannot be combined"):
        load_table([table, write_file(study, "file,start,end,label\nc,1,2,x", "bouts.csv")])
