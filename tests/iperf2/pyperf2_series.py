"""Runs a pyperf2 server and client on one binary, and prints their first intervals as JSON."""

import json
import sys
import time

import pyperf2

binary, protocol, port, bandwidth = sys.argv[1:]
server, client = pyperf2.Server(), pyperf2.Client()
for end in (server, client):
    end.set_options(
        name=end.type, iperf_binary_path=binary, protocol=protocol, port=port, bandwidth=bandwidth
    )
    end.set_options(report_interval="0.5", server_ip="127.0.0.1")


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, (server.get_results(), client.get_results())
        time.sleep(0.02)


def is_listening():
    with open(f"/proc/net/{protocol}") as sockets:
        return f":{int(port):04X} " in sockets.read()


def stream(end):
    return next(iter(end.get_results().values()), {"detail": []})


try:
    assert server.start(), "the server did not start"
    wait_for(is_listening)
    assert client.start(), "the client did not start"
    wait_for(lambda: all(len(stream(end)["detail"]) >= 3 for end in (server, client)))
    first = {it.type: {**stream(it), "detail": stream(it)["detail"][:3]} for it in (server, client)}
    print(json.dumps(first, default=str))
finally:
    client.stop()
    server.stop()
