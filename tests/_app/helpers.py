import re

from playwright.sync_api import expect


def press_and_save(page, key):
    """Press a key that sends an edit, and wait until the page has handled the response."""
    with page.expect_response("**/edit"):
        page.keyboard.press(key)
    expect(page.locator("#message")).not_to_have_text("Saving…")


def add_behaviour(page, name):
    page.keyboard.press("a")
    page.keyboard.insert_text(name)
    press_and_save(page, "Enter")
    page.keyboard.press("Escape")


def get_selection(page):
    text = page.inner_text("#selection-times")
    return tuple(60 * int(m) + float(s) for m, s in re.findall(r"(\d+):([\d.]+)", text))


def get_timeline_point(page, fraction):
    """Return the point in the lane of predictions at a fraction of the recording."""
    box = page.locator("#overview").bounding_box()
    return box["x"] + fraction * box["width"], box["y"] + 18


def drag_selection(page, start_fraction, end_fraction):
    page.mouse.move(*get_timeline_point(page, start_fraction))
    page.mouse.down()
    page.mouse.move(*get_timeline_point(page, end_fraction))
    page.mouse.up()
