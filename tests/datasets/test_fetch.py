import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image

from sklearn_vnmf import FigureCrop
from sklearn_vnmf.datasets import _fetch, fetch_kth, fetch_ucf_sports, fetch_weizmann
from tests.helpers import write_video

VIDEO = np.repeat(np.arange(0, 240, 20, dtype=np.uint8), 16 * 16).reshape(12, 16, 16)
LISTING = """Training:   person11, 12
Validation: person19, 01
Test:       person22, 02

person01_boxing_d1\t\tframes\t1-5, 6-20, 21-30
person22_walking_d3\tframes\t2-4
person13_handclapping_d3\t*missing*
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Yield a directory, and the keyword arguments that fetch from it over local HTTP."""
    (root := tmp_path / "site").mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)
    ) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,)).start()
        yield (
            root,
            {"url": f"http://127.0.0.1:{http_server.server_port}/", "data_home": tmp_path / "home"},
        )
        http_server.shutdown()


def write_archive(root, name, videos=()):
    (root / name).mkdir(exist_ok=True)
    for video in videos:
        write_video(root / name / video, VIDEO)
    shutil.make_archive(root / name, "zip", root / name)


def test_fetch_weizmann_resumes_after_truncated_download(server):
    root, options = server
    for action in _fetch._WEIZMANN_ACTIONS:
        write_archive(root, action, [f"ido_{action}.avi", f"lena_{action}1.avi"])
    archive_bytes = (root / "jump.zip").read_bytes()
    (root / "jump.zip").write_bytes(archive_bytes[:200])
    with pytest.raises(OSError, match=r"jump\.zip"):
        fetch_weizmann(**options)
    assert sorted(p.name for p in (options["data_home"] / "weizmann").iterdir()) == ["bend", "jack"]
    with pytest.raises(FileNotFoundError, match="jump"):
        fetch_weizmann(**options, download_if_missing=False)
    (root / "jump.zip").write_bytes(archive_bytes)
    fetch_weizmann(**options)
    data = fetch_weizmann(**options, download_if_missing=False)
    assert (len(data.clips), set(data.groups), len(set(data.target))) == (20, {"ido", "lena"}, 10)


@pytest.fixture
def kth_server(server, monkeypatch):
    """Serve small KTH archives, and replace the published checksums by theirs."""
    root, _ = server
    (root / "00sequences.txt").write_text(LISTING)
    for action in _fetch._KTH_HASHES:
        names = f"person01_{action}_d1_uncomp.avi", f"person22_{action}_d3_uncomp.avi"
        write_archive(root, action, names)
        digest = hashlib.sha1((root / f"{action}.zip").read_bytes()).hexdigest()
        monkeypatch.setitem(_fetch._KTH_HASHES, action, f"sha1:{digest}")
    return server


def test_fetch_kth_rejects_download_with_wrong_checksum(kth_server):
    root, options = kth_server
    directory = options["data_home"] / "kth"
    shutil.copy(root / "walking.zip", root / "handclapping.zip")  # A valid zip file.
    with pytest.raises(OSError, match=r"handclapping\.zip: SHA1 hash .* does not match"):
        fetch_kth(**options)
    assert sorted(path.name for path in directory.iterdir()) == ["00sequences.txt", "boxing"]
    shutil.copy(root / "handclapping.zip", directory)  # The user's own archive is not verified.
    assert len(fetch_kth(**options).clips) == 3


def test_fetch_kth_rejects_error_page_as_listing(kth_server):
    root, options = kth_server
    (root / "00sequences.txt").write_text("<html>Moved</html>")
    with pytest.raises(OSError, match="not the expected file"):
        fetch_kth(**options)
    assert not any((options["data_home"] / "kth").iterdir())


def test_fetch_kth_reads_ranges_and_split(kth_server):
    _, options = kth_server
    data = fetch_kth(**options)
    for clip, expected in zip(data.clips, (VIDEO[:5], VIDEO[5:], VIDEO[1:4]), strict=True):
        np.testing.assert_array_equal(clip, expected)
    assert data.split.tolist() == ["validation", "validation", "test"]
    assert data.groups.tolist() == [1, 1, 22]


def test_fetch_kth_skips_damaged_video(tmp_path):
    for action in _fetch._KTH_HASHES:
        (tmp_path / "kth" / action).mkdir(parents=True)
    (tmp_path / "kth/00sequences.txt").write_text(LISTING)
    write_video(tmp_path / "kth/walking/person22_walking_d3_uncomp.avi", VIDEO)
    damaged = write_video(tmp_path / "kth/boxing/person01_boxing_d1_uncomp.avi", VIDEO.repeat(9, 0))
    damaged.write_bytes(damaged.read_bytes()[:-4000])
    with pytest.warns(UserWarning, match="person01_boxing_d1.*skipped"):
        data = fetch_kth(data_home=tmp_path, download_if_missing=False)
    assert data.video.tolist() == ["person22_walking_d3"]


def test_fetch_ucf_sports_reads_boxes(server):
    root, options = server
    kick, dive = (
        root / "ucf_sports_actions/ucf action" / n / "001" for n in ("Kicking-Front", "Diving-Side")
    )
    (kick / "gt").mkdir(parents=True)
    dive.mkdir(parents=True)
    write_video(dive / "a.avi", VIDEO)
    for t in range(3):
        Image.fromarray(VIDEO[t]).save(kick / f"7_{t}.jpg")
        (kick / "gt" / f"7_{t}.tif.txt").write_text(f"{t}\t2\t6\t6\tkick\n")
    write_archive(root, "ucf_sports_actions")
    data = fetch_ucf_sports(**options)
    assert data.target.tolist() == ["Diving", "Kicking"]
    assert data.clips[0].boxes is None
    windows = FigureCrop(margin=0).fit_transform(data.clips)[1, 0].track
    np.testing.assert_allclose(windows, [(t, 2, 6, 6) for t in range(3)], atol=0.01)
