import socket
import subprocess

import pytest

import goodput

ANY_PORT = {"bind": "127.0.0.1", "port": 0}


@pytest.fixture(autouse=True)
def _own_history(tmp_path, monkeypatch):
    monkeypatch.setenv("GOODPUT_HISTORY", str(tmp_path / "history.db"))
    monkeypatch.chdir(tmp_path)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def closed():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def silent():
    """Takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def iperf3():
    port = free_port()
    words = ["iperf3", "-s", "-B", "127.0.0.1", "-p", str(port), "--forceflush"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert any(b"listening" in line for line in server.stdout)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def server():
    with goodput.serve(**ANY_PORT) as server:
        yield server
