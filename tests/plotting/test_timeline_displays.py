from matplotlib import pyplot

import sklearn_vnmf as sv
from sklearn_vnmf import plotting


def test_displays_draw_point_events_unscored_time_and_empty_timelines():
    annotated = [(0, 4, "$a^$"), (2, 2, "peck"), (5, 9, sv.UNSCORED)]
    predicted = [(1, 7, "$a^$", 0.5), (7, 9, None, 0.9)]
    ax = plotting.EthogramDisplay(annotated, predicted).plot().ax_
    tops = [bars.get_paths()[0].get_extents().y0 for bars in ax.collections[:2]]
    assert tops[0] < tops[1]
    assert ax.yaxis_inverted()
    durations = plotting.DurationDisplay(annotated, predicted).plot()
    assert durations.seconds.tolist() == [[[4, 4]]]
    for display in durations, plotting.EthogramDisplay(None, []).plot():
        display.figure_.canvas.draw()
    ax.figure.canvas.draw()
    pyplot.close("all")


def test_ethogram_distinguishes_unscored_time_of_each_timeline():
    annotated, predicted = [(0, 2, sv.UNSCORED)], [(1, 3, sv.UNSCORED), (3, 5, None)]
    ax = plotting.EthogramDisplay(annotated, predicted).plot().ax_
    assert [(patch.get_x(), patch.get_width()) for patch in ax.patches] == [(0, 2), (1, 2)]
    assert len({patch.get_hatch() for patch in ax.patches} - {None}) == 2
    captions = [text.get_text() for text in ax.get_legend().get_texts()]
    assert captions == ["not scored (annotated)", "not scored (predicted)"]
    assert plotting.TimelineDisplay([(3, 5, None)]).plot().ax_.get_legend() is None
    pyplot.close("all")
