import os
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from lextally.samples import FOLDER
from lextally.web.limits import BODY_BYTES, FILE_BYTES


def test_the_server_stays_on_loopback_refuses_early_logs_nothing_and_stops_cleanly(serving, files, tmp_path):
    with serving(files["tickets"], env=os.environ | {"TMPDIR": str(tmp_path)}) as server:
        port = urlsplit(server.url).port
        listening = [c.laddr for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"]
        assert listening == [("127.0.0.1", port)]

        def start(call, header, body=b""):
            """A request that is never finished."""
            connection = socket.create_connection(("127.0.0.1", port), timeout=30)
            connection.sendall(
                f"POST /api/models/tickets/{call} HTTP/1.1\r\nhost: localhost\r\n{header}\r\n\r\n".encode()
            )
            connection.sendall(body)
            return connection

        for call, limit in [("classify/batch", BODY_BYTES), ("predict", FILE_BYTES)]:
            with start(call, f"content-length: {limit + 1}") as connection:
                assert connection.recv(100).startswith(b"HTTP/1.1 413")
            with start(call, "transfer-encoding: chunked", b"%x\r\n" % (limit + 9) + b" " * (limit + 1)) as connection:
                assert connection.recv(100).startswith(b"HTTP/1.1 413")
            start(call, "content-length: 100", b"secret").close()
        with httpx.Client(base_url=f"{server.url}api/models/tickets", trust_env=False) as client:
            assert client.post("/classify?secret", json={"text": "secret"}).status_code == 200
            assert client.post("/classify", content='{"secret').status_code == 422
            assert client.post("/predict", content="secret,b\nmy parcel is late,1\n").status_code == 200
            assert client.get("/", headers={"host": "other.test"}).status_code == 400
        server.process.send_signal(signal.SIGINT)
        out, err = server.process.communicate(timeout=30)
    assert server.process.returncode == 0
    assert out == ""
    assert [line for line in err.splitlines() if not line.startswith("Compiling")] == []
    assert not list(tmp_path.iterdir())


_AFTER_WARMING = """
import sys
from fastapi.testclient import TestClient
from numba.core.dispatcher import Dispatcher
from lextally.samples import FOLDER
from lextally.web import create_app

def loaded():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("lextally.")]
    kernels = [value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)]
    return {(kernel.__qualname__, signature) for kernel in kernels for signature in kernel.signatures}

client = TestClient(create_app(sys.argv[1:], FOLDER / "catalog.csv"), base_url="http://localhost/api/models")
before, lines = loaded(), (FOLDER / "messages.txt").read_text().splitlines()
for text in ["", "Thanks for the updte", "ÉCOLE 東京 İ", "http://a.test #a", "wireles", " ".join(lines)[:9000]]:
    for call, body in {
        "keyboard/suggest": {"text": text, "learned": text},
        "tickets/classify": {"text": text},
        "tickets/classify/explain": {"text": text},
        "search/grade": {"query": text, "text": text},
        "search/grade/explain": {"query": text, "text": text},
        "search/rank": {"query": text},
    }.items():
        client.post(call, json=body).raise_for_status()
client.post("tickets/classify/batch", json={"texts": lines * 100}).raise_for_status()
pairs = [{"query": line[:9], "text": line} for line in lines]
client.post("search/grade/batch", json={"pairs": pairs}).raise_for_status()
client.post("tickets/predict", content=(FOLDER / "tickets.csv").read_bytes()).raise_for_status()
client.post("search/predict", content=(FOLDER / "ratings.csv").read_bytes()).raise_for_status()
assert before and loaded() == before, sorted(name for name, _ in loaded() - before)
"""


def test_no_request_has_to_load_a_kernel(files):
    run = subprocess.run([sys.executable, "-c", _AFTER_WARMING, *files.values()], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_a_taken_port_is_named(cli, files):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken. Choose another" in cli("serve", files["tickets"], "--port", port, code=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--demo"),
        (["a.lxt", "--demo"], "not both"),
        (["absent.lxt"], "does not exist"),
        ([FOLDER / "tickets.csv"], "not a lextally model"),
    ],
)
def test_mistakes_on_the_command_line(cli, arguments, message):
    assert message in cli("serve", "--port", 0, *arguments, code=2).err


def test_a_catalogue_without_the_graders_columns_is_refused(cli, files):
    assert "title" in cli("serve", files["search"], "--port", 0, "--catalog", FOLDER / "tickets.csv", code=2).err
