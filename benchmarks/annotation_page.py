"""Measure the latencies of the annotation page in Chromium, with an hour of video.

The video is H.264 with 640 x 480 pixels, 30 frames per second and a keyframe every 250 frames. It
repeats two minutes of a simulated animal, whose timeline supplies the labels.

cold        A new session with an empty feature cache.
warm        A resumed session with 60 labelled segments: the start and the next segment.
retraining  The same session: from a key press until the page has the new predictions.

With --directory, later runs reuse the video and the cache. A change of the package's source
invalidates the cache, and an untimed session then fills it. Run this twice after an installation,
since the first run also compiles the kernels.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from common import make_parser, print_header, print_row, write_h264
from playwright.sync_api import sync_playwright

from sklearn_vnmf.datasets import make_recordings, write_annotations
from sklearn_vnmf.timelines.intervals import find_unscored_segments

PERIOD_SECONDS, FPS, UPSCALING = 120, 30, 4
BEHAVIOURS = ["groom", "rear", "run", "turn"]
VIEWING_SECONDS = 1.5  # Between the appearance of a segment and its label.
COLD_LABEL_COUNT, WARM_LABEL_COUNT, RETRAINING_COUNT = 40, 20, 7
RESUMED_LABEL_COUNT, SEGMENT_SECONDS = 60, 2

# Resolves to the seconds from the next key press until a frame of another selection is drawn.
START_SEGMENT_TIMER = """() => {
  const getText = (id) => document.getElementById(id).textContent;
  const parseTimes = (id) => [...getText(id).matchAll(/(\\d+):([\\d.]+)/g)]
    .map(([, minutes, seconds]) => 60 * minutes + Number(seconds));
  const [previousStart] = parseTimes("selection-times");
  let pressTime;
  addEventListener("keydown", (event) => (pressTime = event.timeStamp), { once: true });
  window.latency = new Promise((resolve) => new MutationObserver((_, observer) => {
    const [[start, end], [time]] = [parseTimes("selection-times"), parseTimes("clock")];
    if (start === previousStart || !(start - 0.01 <= time && time < end)) return;
    observer.disconnect();
    resolve((performance.now() - pressTime) / 1000);
  }).observe(document.getElementById("clock"), { childList: true }));
}"""
# Resolves to the seconds from the next key press until the page shows an up-to-date model again.
START_RETRAINING_TIMER = """() => {
  const status = document.getElementById("model-status");
  let pressTime;
  addEventListener("keydown", (event) => (pressTime = event.timeStamp), { once: true });
  window.latency = new Promise((resolve) => new MutationObserver((_, observer) => {
    if (!status.textContent.includes("up to date")) return;
    observer.disconnect();
    resolve((performance.now() - pressTime) / 1000);
  }).observe(status, { childList: true }));
}"""


def write_long_video(path, minutes):
    """Encode one period, copy its packets until the video lasts ``minutes``; return its bouts."""
    (clip,), (timeline,), _ = make_recordings(
        1, view="top", seconds=PERIOD_SECONDS, fps=FPS, frame_shape=(120, 160)
    )
    frames = (frame.repeat(UPSCALING, 0).repeat(UPSCALING, 1) for frame in clip)
    period_path = path.with_stem("period")
    with av.open(period_path, "w") as container:
        write_h264(container, frames, (480, 640), FPS, {"preset": "veryfast"})
    with av.open(path, "w") as container:
        for repetition in range(round(60 * minutes / PERIOD_SECONDS)):
            with av.open(period_path) as source:
                template = source.streams.video[0]
                if repetition == 0:
                    stream = container.add_stream_from_template(template)
                offset = int(repetition * PERIOD_SECONDS / template.time_base)
                for packet in source.demux(template):
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                        packet.stream = stream
                        container.mux(packet)
    return [bout[:3] for bout in timeline]


def prepare_video(directory, minutes):
    """Write the video unless it exists, and return the (start, end, label) of one period."""
    bouts_path = directory / "bouts.json"
    if not bouts_path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        bouts_path.write_text(json.dumps(write_long_video(directory / "video.mp4", minutes)))
    return json.loads(bouts_path.read_text())


def find_label(bouts, time):
    labels = (label for start, end, label in bouts if start <= time % PERIOD_SECONDS < end)
    return next(labels, None)


def write_labels(directory, bouts, duration):
    """Label random segments as the bouts do their midpoints."""
    slots = np.random.default_rng(0).permutation(duration // SEGMENT_SECONDS)[:RESUMED_LABEL_COUNT]
    spans = (SEGMENT_SECONDS * (np.sort(slots)[:, None] + [0, 1])).tolist()
    timeline = [(start, end, find_label(bouts, (start + end) / 2)) for start, end in spans]
    timeline += [segment[:3] for segment in find_unscored_segments(spans, duration)]
    write_annotations(
        directory / "labels.csv", [timeline], [directory / "video.mp4"], overwrite=True
    )


@contextmanager
def open_session(browser, directory):
    """Run the command, and yield its page once that shows a segment."""
    options = "video.mp4", "-o", "labels.csv", "--cache", "cache", "--no-browser"
    command = sys.executable, "-m", "sklearn_vnmf", "annotate", *options
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as process:
        try:
            with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
                page.set_default_timeout(0)
                page.goto(re.search(r"http\S+", process.stdout.readline())[0])
                page.wait_for_selector("#stage.inside")
                yield page
        finally:
            process.terminate()


def label_segment(page, bouts, timer):
    """Label the segment as the bouts do its midpoint, and return the latency of ``timer``."""
    times = re.findall(r"(\d+):([\d.]+)", page.inner_text("#selection-times"))
    label = find_label(bouts, np.mean([60 * int(m) + float(s) for m, s in times]))
    page.evaluate(timer)
    page.keyboard.press(str(BEHAVIOURS.index(label) + 1) if label else "b")
    return page.evaluate("latency")


def iter_latencies(page, bouts, count):
    for _ in range(count):
        page.wait_for_timeout(1000 * VIEWING_SECONDS)
        yield label_segment(page, bouts, START_SEGMENT_TIMER)


def get_state(page):
    return page.request.get(page.url + "state").json()


def wait_for_model(page):
    page.get_by_text("up to date").or_(page.locator("#notices .error")).first.wait_for()
    assert not (errors := get_state(page)["errors"]), errors


def print_seconds(title, seconds, target=""):
    print_row(title, float(np.median(seconds)), float(np.max(seconds)), target)


def measure_cold_session(browser, directory, bouts):
    shutil.rmtree(directory / "cache", ignore_errors=True)
    (directory / "labels.csv").unlink(missing_ok=True)
    start = time.perf_counter()
    with open_session(browser, directory) as page:
        print_seconds("Cold cache: first segment", time.perf_counter() - start, 15)
        for behaviour in BEHAVIOURS:
            page.fill("#new-name", behaviour)
            page.keyboard.press("Enter")
            page.get_by_label(f"Rename {behaviour}").wait_for()
        page.keyboard.press("Escape")
        latencies, model_times = [], []
        for latency in iter_latencies(page, bouts, COLD_LABEL_COUNT):
            latencies.append(latency)
            if get_state(page)["has_model"]:
                model_times.append(time.perf_counter() - start)
        print_seconds("Cold cache: next segment", latencies)
        while not (state := get_state(page))["has_model"] and not state["errors"]:
            page.wait_for_timeout(500)
        print_seconds(
            "Cold cache: first prediction", min([*model_times, time.perf_counter() - start])
        )
        wait_for_model(page)
        print_seconds("Cold cache: all features", time.perf_counter() - start)


def measure_warm_session(browser, directory, bouts):
    start = time.perf_counter()
    with open_session(browser, directory) as page:
        print_seconds("Warm cache: first segment", time.perf_counter() - start)
        wait_for_model(page)
        print_seconds("Warm cache: model of all features", time.perf_counter() - start)
        latencies = list(iter_latencies(page, bouts, WARM_LABEL_COUNT))
        print_seconds("Warm cache: next segment", latencies, 0.2)


def measure_retraining(browser, directory, bouts):
    with open_session(browser, directory) as page:
        wait_for_model(page)
        timer = START_RETRAINING_TIMER
        latencies = [label_segment(page, bouts, timer) for _ in range(RETRAINING_COUNT)]
        print_seconds("Warm cache: retraining and prediction", latencies, 3)


def main():
    parser = make_parser(__doc__, ["cold", "warm", "retraining"])
    parser.add_argument("--minutes", type=int, default=60, help="the length of the video")
    parser.add_argument("--directory", type=Path, help="keeps the video and the cache")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory, sync_playwright() as playwright:
        directory = Path(options.directory or temporary_directory, f"{options.minutes}_minutes")
        bouts = prepare_video(directory, options.minutes)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print_header("Seconds until", "Median", "Maximum", "Target")
        if "cold" in options.only:
            measure_cold_session(browser, directory, bouts)
        write_labels(directory, bouts, 60 * options.minutes)
        if "warm" in options.only:
            with open_session(browser, directory) as page:  # Fills the cache.
                wait_for_model(page)
            measure_warm_session(browser, directory, bouts)
        if "retraining" in options.only:
            measure_retraining(browser, directory, bouts)


if __name__ == "__main__":
    main()
