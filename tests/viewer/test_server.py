"""Who may reach the viewer. Every server here is the test's own."""

import socket

import pytest

from bonecast.system.errors import BonecastError
from bonecast.viewer.server import PrivateServer
from tests.helpers.viewer_pages import request


@pytest.fixture(scope="module")
def server():
    def refuse():
        raise BonecastError("no; do otherwise")

    server = PrivateServer("127.0.0.1", 0)
    server.start({"echo": lambda word: word, "refuse": refuse})
    yield server
    server.stop()


def echo(server, body='{"word": "yes"}', **headers):
    status, _, content = request(server, "POST", f"/api/echo?{server.secret}", body, **headers)
    return status, content


def test_its_own_page_is_answered(server):
    origin = f"http://127.0.0.1:{server.port}"
    assert (server.url, server.is_local) == (f"{origin}/?{server.secret}", True)
    assert echo(server, Origin=origin) == (200, b'"yes"')
    status, headers, content = request(server, "GET", f"/?{server.secret}")
    assert (status, b"<title>Bonecast" in content) == (200, True)
    assert headers["Content-Security-Policy"].split("; ") == [
        *("default-src 'self'", "frame-ancestors 'none'"),
        *("frame-src blob:", "style-src 'self' 'unsafe-inline'"),
    ]


@pytest.mark.parametrize("query", ["", "?", "?token=", "?{cut}", "?{other}", "?token=%C3%A9"])
def test_nothing_is_answered_without_its_own_secret(server, query):
    with PrivateServer("127.0.0.1", 0) as other:
        query = query.format(cut=server.secret[:-1], other=other.secret)
    for method, path in ("GET", "/"), ("POST", "/api/echo"):
        status, _, content = request(server, method, path + query, '{"word": "yes"}')
        assert (status, b"whole address" in content) == (403, True)


@pytest.mark.parametrize("origin", ["https://site.example", "http://127.0.0.1:1", "null"])
def test_another_page_is_not(server, origin):
    assert echo(server, Origin=origin)[0] == 403


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9000", 200), ("[::1]:80", 200), ("site.example:80", 403), ("1.site.example", 403)],
)
def test_only_the_machines_own_names_are_served(server, host, status):
    assert echo(server, Host=host, Origin=f"http://{host}")[0] == status
    assert request(server, "GET", f"/?{server.secret}", Host=host)[0] == status


@pytest.mark.parametrize("path", ["/api/echo", "/../app.py", "/page/../server.py", "//main.js/.."])
def test_a_get_gives_only_the_pages_files(server, path):
    assert request(server, "GET", path)[0] == 404


@pytest.mark.parametrize("body", ["", "[", "[1]", '{"other": 1}'])
def test_a_wrong_request_is_refused(server, body):
    assert echo(server, body)[0] == 400


def test_a_long_request_is_refused_unread(server):
    assert echo(server, "", **{"Content-Length": "999999999"})[0] == 400


def test_a_refusal_gives_its_reason(server):
    status, _, content = request(server, "POST", f"/api/refuse?{server.secret}", "{}")
    assert (status, content) == (400, b"no; do otherwise")


def test_a_busy_port_is_an_error_and_no_other_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(BonecastError, match=f"port {port} is in use; .*`port`"):
            PrivateServer("127.0.0.1", port)


def test_an_empty_host_does_not_mean_every_address():
    with pytest.raises(BonecastError, match=r"cannot listen on ''; .*`host`"):
        PrivateServer("", 0)
