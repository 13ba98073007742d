import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest


def send_request(server, path, body=None, headers=None):
    """Send a request for ``path``, which is relative to the token unless it starts with a slash."""
    url = urlsplit(server.url)
    path = path if path.startswith("/") else url.path + path
    with closing(http.client.HTTPConnection(url.netloc)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def test_requests_need_the_token_and_a_loopback_host(server, tmp_path):
    assert urlsplit(server.url).hostname == "127.0.0.1"
    edit = json.dumps({"action": "add", "name": "dig", "revision": 0})
    for path in "/", "/state", "/wrong/state", "/wrong/frames/0/0/1", "/%C3%A9/":
        assert send_request(server, path)[0] == 403
    assert send_request(server, "/edit", edit)[0] == 403
    assert send_request(server, "edit", edit, {"Host": "other.example"})[0] == 400
    assert not (tmp_path / "labels.csv").exists()
    assert send_request(server, "edit", edit)[0] == 200
    assert send_request(server, "edit", edit)[0] == 409


def test_launch_address_works_once(server):
    launch_path = urlsplit(server.launch_url).path
    assert send_request(server, launch_path)[1]["Location"] == urlsplit(server.url).path
    assert send_request(server, launch_path)[0] == 403


def test_only_the_page_and_the_listed_videos_are_served(server):
    status, headers, _ = send_request(server, "")
    assert status == 200
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert send_request(server, "main.js")[1].get_content_type() == "text/javascript"
    for path in "../server.py", "%2e%2e/server.py", "labels.csv":
        assert send_request(server, path)[0] == 404
    assert send_request(server, "edges/1")[0] == 400
    for path in "frames/1/0/1", "frames/0/0/201":
        assert list(json.loads(send_request(server, path)[2])) == ["error"]


@pytest.mark.parametrize(("path", "body"), [("edit", "{"), ("edit", "[]"), ("export/other", "")])
def test_malformed_request_gets_an_error_message(server, path, body):
    status, _, content = send_request(server, path, body)
    assert status == 400
    assert json.loads(content)["error"]
