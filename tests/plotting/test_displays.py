import numpy as np
import pytest

import sklearn_vnmf as sv
from sklearn_vnmf import plotting
from tests.helpers import make_panning_video


def render(display):
    display.figure_.canvas.draw()
    return display.ax_


def test_flow_display_draws_rightward_flow_red():
    ax = render(
        plotting.FlowDisplay.from_estimator(sv.OpticalFlowVNMF(), make_panning_video((2, 0)))
    )
    np.testing.assert_allclose(ax.images[0].get_array()[24, 32], (1, 0, 0), atol=0.25)


@pytest.mark.slow
def test_pattern_energy_and_activation_displays_draw_each_stream(model, actions):
    cropped = model["crop"].transform(actions[0][:1])[0, 0]
    for name, stream in model["streams"].transformer_list:
        patterns = stream["patterns"]
        assert (
            len(render(plotting.PatternDisplay.from_estimator(patterns)).child_axes)
            == patterns.n_components + (name != "change")  # And the colour wheel.
        )
        total = render(plotting.EnergyDisplay.from_estimator(patterns)).lines[0].get_ydata()
        np.testing.assert_allclose(total, sum(patterns.energy_.values()))
        assert render(
            plotting.ActivationDisplay.from_estimator(stream[:2], cropped, frame=5)
        ).collections


def test_transition_display_orders_cycle_along_diagonal():
    cycle = np.eye(4)[[2, 3, 1, 0]]
    matrix = render(plotting.TransitionDisplay(cycle).plot()).images[0].get_array()
    assert np.diag(matrix, -1).all()


@pytest.mark.slow
def test_track_timeline_and_explanation_displays_draw_from_estimator(model, actions):
    clip = actions[0][10]
    assert len(render(plotting.TrackDisplay.from_estimator(model["crop"], clip)).patches) == 5
    assert len(render(plotting.TimelineDisplay.from_estimator(model, clip)).collections) == 1
    assert "walk" in render(plotting.ExplanationDisplay.from_estimator(model, clip)).get_title()


def test_timeline_display_escapes_mathtext():
    segments = [sv.Segment(0, 1, "$^$", 0.5), sv.Segment(1, 2, None, np.nan)]
    assert len(render(plotting.TimelineDisplay(segments).plot()).collections) == 1


@pytest.mark.parametrize(
    ("timeline", "end"), [([], 1), ([(0, 9, "rear"), (1, 2, 3), (4, 5, sv.UNSCORED)], 9)]
)
def test_timeline_display_spans_whole_timeline(timeline, end):
    ax = render(plotting.TimelineDisplay(timeline).plot())
    assert (len(ax.collections), ax.get_xlim()) == (len(timeline[:2]), (0, end))
