import re
import shutil

import numpy as np
import pandas as pd
import pytest

from sklearn_vnmf._cli import fold_description
from sklearn_vnmf._cli.main import main
from sklearn_vnmf.model_selection.splitting import make_group_folds
from tests._cli.helpers import SPECIAL_LABEL, load_sources


@pytest.mark.slow
def test_evaluate_prints_scores_and_writes_report(special_directory, tmp_path, capsys):
    root = shutil.copytree(special_directory, tmp_path / "clips")
    (root / "walk" / "p0_walk.mkv").rename(root / SPECIAL_LABEL / "p0_<i>.mkv")
    assert (
        main(["evaluate", str(root), "--groups", "^p.", "--report", str(tmp_path / "r.html")]) == 0
    )
    out, err = capsys.readouterr()
    assert re.search(r"4 groups.*Accuracy: 0\.\d+ \(1[01] of 12\).*recall.*Confusion", out, re.S)
    assert re.match(r"Clips: 12\nClasses: 3 .*\nGroups: 4 ", out)
    assert re.search(r"interval.*Balanced accuracy.*Chance: 0\.417.*\ngroup +accuracy", out, re.S)
    assert re.fullmatch(r"(Evaluating: \d+%\n){1,3}", err)
    page = (tmp_path / "r.html").read_text()
    assert "p0_&lt;i&gt;.mkv" in page
    assert SPECIAL_LABEL not in page
    assert re.search(r"Nearest training clip 1: walk/p\d_walk\.mkv", page)
    assert set(re.findall(r'src="(\w+)', page)) == {"data"}


@pytest.mark.slow
def test_evaluate_reports_missing_groups(clip_directory, capsys):
    assert main(["evaluate", str(clip_directory), "--folds", "2", "-q"]) == 0
    out, err = capsys.readouterr()
    assert "no groups" in out
    assert not err


@pytest.mark.slow
def test_evaluate_writes_predictions_for_table(clip_directory, tmp_path, capsys):
    paths = sorted(clip_directory.glob("*/p[012]*"))
    lines = [f"{path};{path.parent.name};={path.name[:2]}" for path in paths]
    (tmp_path / "clips.csv").write_text("\n".join(["Video;Class;Animal", *lines]))
    out = tmp_path / "out.csv"
    assert main(["evaluate", str(tmp_path / "clips.csv"), "--predictions", str(out), "-q"]) == 0
    table = pd.read_csv(out)
    assert table.columns.tolist() == [
        "file",
        "subject",
        "group",
        "fold",
        "label",
        "predicted",
        "confidence",
    ]
    assert set(zip(table["group"], table["fold"], strict=True)) == {
        (f"'=p{i}", i + 1) for i in range(3)
    }
    assert table["file"].tolist() == list(map(str, paths))
    assert table["confidence"].between(1 / 3, 1).sum() >= 8
    n_correct = np.sum(table["label"] == table["predicted"])
    assert f"({n_correct} of 9)" in capsys.readouterr().out


@pytest.fixture
def crossed_table(clip_directory, tmp_path):
    """Four subjects, each with clips in the group "pre" and in the group "post"."""
    lines = ["file,start,end,label,subject,group,cage"]
    for index, path in enumerate(sorted(clip_directory.glob("*/*.mkv"))):
        subject, condition = path.name[:2], ("pre", "post")[index // 4 % 2]
        lines.append(f"{path},0.1,0.9,{path.parent.name},{subject},{condition},c{index % 2}")
    (tmp_path / "scored.csv").write_text("\n".join(lines))
    return tmp_path / "scored.csv"


def describe_folds(*arguments, n_folds=None):
    dataset = load_sources(*arguments)
    return fold_description.describe_folds(make_group_folds(dataset.groups, n_folds), dataset)


@pytest.mark.parametrize("options", [[], ["--as-clips"]])
def test_heading_says_none_on_both_sides_only_if_true_of_subjects(crossed_table, options):
    assert describe_folds(crossed_table, *options) == (
        "4 folds. 4 groups, none on both sides. Grouped by: the column 'subject'."
    )
    assert describe_folds(crossed_table, *options, "--group-column", "cage") == (
        "2 folds. 2 groups, none on both sides. Grouped by: the column 'cage'."
    )
    heading = describe_folds(crossed_table, *options, "--group-column", "group")
    assert re.fullmatch(r"2 folds. 2 groups, but 4 of 4 subjects are on both .*'group'\.", heading)
    crossed_table.write_text(crossed_table.read_text().replace("subject", "unused", 1))
    assert describe_folds(crossed_table, *options) == (
        "2 folds. 2 groups, each tested in one fold. Grouped by: the column 'group'."
    )


def test_heading_reports_leaked_subjects_of_whole_clips(crossed_table):
    table = pd.read_csv(crossed_table).drop(columns=["start", "end"])
    table.to_csv(crossed_table, index=False)
    assert "none on both sides" in describe_folds(crossed_table)
    assert "4 of 4 subjects" in describe_folds(crossed_table, "--group-column", "group")


def test_heading_names_regular_expression(clip_directory):
    assert describe_folds(clip_directory, "--groups", "^p.", n_folds=2) == (
        '2 folds. 4 groups, each tested in one fold. Grouped by: --groups "^p.".'
    )
