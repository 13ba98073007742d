import shutil
import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from sklearn_vnmf import Clip
from sklearn_vnmf._app.server import PageServer
from sklearn_vnmf.labelling.learner import Learner
from sklearn_vnmf.labelling.recording import Recording
from sklearn_vnmf.labelling.session import Session
from tests.labelling.helpers import write_numbered_video

TIMEOUT_MS = 300_000  # The first run compiles the kernels.


@pytest.fixture
def server(tmp_path):
    """A server without background work, on a video of 20 s with a name that looks like markup."""
    video_path = write_numbered_video(tmp_path / "&lt;i&gt;.mkv")
    with closing(
        Session(tmp_path / "labels.csv", Learner([Recording(Clip(video_path))]))
    ) as session:
        server = PageServer(session)
        thread = threading.Thread(target=server.serve_page)
        thread.start()
        yield server
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser():
    if (executable := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not on the PATH.")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(browser):
    """Open tabs that must raise no script error, and send requests only to their own server."""
    problems = []

    def open_page(url):
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(url) or problems.append(request))
        page.goto(url)
        expect(page.locator("#clock")).to_contain_text("frame")
        return page

    with browser.new_context(viewport={"width": 1366, "height": 650}) as context:
        context.set_default_timeout(TIMEOUT_MS)
        yield open_page
    assert not problems
