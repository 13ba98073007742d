import pytest

from sklearn_vnmf.plotting import BlandAltmanDisplay, ReliabilityDisplay


def test_bland_altman_display_draws_differences_and_limits():
    ax = BlandAltmanDisplay([10, 20, 30], [10, 21, 32], label="$a^$").plot().ax_
    ax.figure.canvas.draw()
    assert ax.collections[0].get_offsets().tolist() == [[10, 0], [20.5, 1], [31, 2]]
    assert [line.get_ydata()[0] for line in ax.lines] == pytest.approx([0, 1, -0.96, 2.96])


def test_reliability_display_draws_curve():
    ax = ReliabilityDisplay([(0, 5, "a")], [(0, 10, "a", 0.75)]).plot().ax_
    assert ax.lines[1].get_xydata().tolist() == [[0.75, 0.5]]
    assert ax.get_title().endswith("0.250")
    assert ReliabilityDisplay([(0, 5, "a")], []).plot().ax_.get_title() == "No bouts"
