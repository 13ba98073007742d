import errno
import os

import pytest
from playwright.sync_api import expect

from tests.labelling.helpers import read_reviewed_rows

from .helpers import (
    add_behaviour,
    drag_selection,
    get_selection,
    get_timeline_point,
    press_and_save,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def page(server, open_page):
    page = open_page(server.url)
    add_behaviour(page, "dig")
    return page


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.csv"


def show_frame(page, index):
    """Pause, and step to a frame of the video, which has 10 frames per second."""
    page.keyboard.press("ArrowRight")
    page.mouse.click(*get_timeline_point(page, (index - 0.5) / 200))
    page.keyboard.press("ArrowRight")
    expect(page.locator("#clock")).to_contain_text(f"{index / 10:06.3f} · frame {index}")


def test_keys_label_split_overlap_skip_and_undo(page, path):
    add_behaviour(page, "rear")
    start, end = get_selection(page)
    show_frame(page, round(10 * start) + 5)
    page.keyboard.press("s")
    press_and_save(page, "1")
    assert get_selection(page) == (start + 0.5, end)
    press_and_save(page, "Shift+Digit1")
    press_and_save(page, "Shift+Digit2")
    expected_rows = [(start, end, "dig"), (start + 0.5, end, "rear")]
    assert read_reviewed_rows(path) == expected_rows

    page.keyboard.press("Enter")
    skipped = get_selection(page)
    press_and_save(page, "n")
    background = get_selection(page)
    press_and_save(page, "b")
    assert read_reviewed_rows(path) == sorted([*expected_rows, (*background, "(background)")])
    press_and_save(page, "z")
    assert (get_selection(page), read_reviewed_rows(path)) == (background, expected_rows)
    press_and_save(page, "z")
    assert get_selection(page) == skipped != background


def test_canvas_shows_the_frame_of_the_clock_and_any_range_can_be_corrected(page, path):
    show_frame(page, 153)
    read_pixel = "c => c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data[0]"
    assert page.locator("#video").evaluate(read_pixel) == 153
    page.keyboard.press("1")
    expect(page.locator("#message")).to_contain_text("Select a time range first")
    page.keyboard.press("i")
    show_frame(page, 189)
    page.keyboard.press("o")
    press_and_save(page, "1")
    drag_selection(page, 0.8, 0.85)
    press_and_save(page, "Delete")
    assert read_reviewed_rows(path) == [(15.3, 16, "dig"), (17, 19, "dig")]


def test_names_stay_text_and_survive_a_reload(page, path):
    name = "<img src=x onerror=alert(1)>"
    press_and_save(page, "1")
    page.get_by_label("Rename dig").click()
    page.keyboard.insert_text(name)
    press_and_save(page, "Enter")
    page.reload()
    expect(page.locator("#behaviours .name")).to_have_text([name, "background"])
    expect(page.locator("#recording")).to_have_text("&lt;i&gt;.mkv")
    assert page.locator("img").count() == 0
    assert read_reviewed_rows(path)[0][2] == name


def test_second_tab_cannot_overwrite_a_label_that_it_has_not_shown(page, server, open_page, path):
    other_page = open_page(server.url)
    selection = get_selection(page)
    other_page.route("**/state?*", lambda route: route.abort())
    expect(other_page.locator("#notices")).to_contain_text("does not respond")
    press_and_save(page, "1")
    press_and_save(other_page, "b")
    expect(other_page.locator("#notices")).to_contain_text("Not saved")
    assert read_reviewed_rows(path) == [(*selection, "dig")]
    other_page.unroute("**/state?*")
    expect(other_page.locator("#selection-times")).to_have_text(page.inner_text("#selection-times"))


def test_names_typed_in_succession_run_no_command(page, path):
    page.keyboard.type("asniff\nburrow\n")
    expect(page.locator("#behaviours .name")).to_have_text(["dig", "sniff", "burrow", "background"])
    assert read_reviewed_rows(path) == []


def test_key_pressed_during_a_slow_write_is_saved_too(page, path):
    add_behaviour(page, "rear")
    selection, delayed_routes = get_selection(page), []
    page.route("**/edit", lambda route: delayed_routes.append(route), times=1)
    with page.expect_request("**/edit"):
        page.keyboard.press("Shift+Digit1")
    page.keyboard.press("Shift+Digit2")
    expect(page.locator("#message")).to_have_text("Saving…")
    delayed_routes[0].continue_()
    expect(page.locator("#message")).to_contain_text("Saved “rear”")
    assert read_reviewed_rows(path) == [(*selection, "dig"), (*selection, "rear")]


def test_full_disk_is_reported_and_the_segment_stays(page, path, monkeypatch):
    def report_full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    selection = get_selection(page)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", report_full_disk)
        press_and_save(page, "1")
    expect(page.locator("#notices")).to_contain_text("Not saved. The disk is full")
    assert (get_selection(page), read_reviewed_rows(path)) == (selection, [])
    press_and_save(page, "1")
    expect(page.locator("#notices")).to_be_hidden()
    assert read_reviewed_rows(path) == [(*selection, "dig")]
