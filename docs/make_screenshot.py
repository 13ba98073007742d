"""Generate _static/annotation_page.png from a simulated pair of animals. It needs Chromium."""

import shutil
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import tifffile
from playwright.sync_api import sync_playwright

import sklearn_vnmf as sv
from sklearn_vnmf._app.server import PageServer
from sklearn_vnmf.labelling.learner import Learner
from sklearn_vnmf.labelling.recording import Recording
from sklearn_vnmf.labelling.session import Session

OUTPUT_PATH = Path(__file__).parent / "_static" / "annotation_page.png"
BEHAVIOURS = ["run", "groom", "rear", "follow"]
SEGMENT_COUNT = 32


def label_suggestions(session, timelines):
    """Copy the simulation's timelines to the suggested segments."""

    def apply_edit(**edit):
        session.apply_edit({"revision": session.poll_state()["revision"], **edit})

    for name in BEHAVIOURS:
        apply_edit(action="add", name=name)
    for _ in range(SEGMENT_COUNT):
        while not (suggestions := session.poll_state()["suggestions"]):
            time.sleep(0.1)
        index, start, end = suggestions[0]
        segments = [[0, end, None], *map(list, timelines[index])]
        apply_edit(action="accept", interval=[index, start, end], segments=segments)


def save_screenshot(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 700})
        page.goto(url)
        page.wait_for_selector("#stage.inside")
        page.keyboard.press("Space")
        page.screenshot(path=OUTPUT_PATH)


def main(directory):
    clips, timelines, _ = sv.datasets.make_recordings(
        2, view="top", paired=True, actions=BEHAVIOURS, seconds=120, frame_shape=(180, 320), noise=0
    )
    video_path = directory / "pair.tif"
    tifffile.imwrite(video_path, np.asarray(clips[0]))
    recordings = sv.datasets.list_recordings(video_path, tracks=clips[0].tracks, fps=10)
    learner = Learner(list(map(Recording, recordings)), random_state=0)
    with closing(Session(directory / "labels.csv", learner)) as session:
        learner.start()
        while learner.ranking is None:
            time.sleep(0.5)
        label_suggestions(session, timelines)
        learner.wait_for_model()
        while not learner.curve or learner.curve[-1].training_seconds < 1.4 * SEGMENT_COUNT:
            time.sleep(0.5)
        server = PageServer(session)
        threading.Thread(target=server.serve_page, daemon=True).start()
        save_screenshot(server.url)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
