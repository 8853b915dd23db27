import asyncio
import socket
import subprocess
import sys
import threading
import time
from itertools import islice

import pytest
from conftest import ANY_PORT

import goodput

LONG = {"time": 60, "rate": "5M", "interval": 0.1}


def test_a_cancelled_test_gives_what_it_measured(iperf3):
    with goodput.start.test(iperf3, **LONG) as job:
        for event in job:
            if event.event == "interval" and event.data.end > 0.25:
                job.cancel()
    run = job.result()
    assert run.cut_short
    assert 0 < run.up.seconds < 30


def test_another_thread_cancels_while_it_connects(silent):
    job = goodput.start.test(silent, timeout=60)
    threading.Timer(0.2, job.cancel).start()
    with pytest.raises(goodput.InterruptedError):
        job.result()


def test_an_exception_in_the_callback_stops_the_test(server):
    def fail(event):
        if event.event == "interval":
            raise KeyboardInterrupt

    job = goodput.start.test(server.target, on_event=fail, **LONG)
    with pytest.raises(KeyboardInterrupt):
        list(job)
    assert [run.cut_short for run in islice(server, 1)] == [True]


def test_asyncio_runs_tests_at_once_and_cancels_them():
    async def main():
        async with goodput.aio.serve(**ANY_PORT) as server:
            tests = [goodput.aio.test(server.target, bytes=size) for size in (1000, 2000)]
            assert [run.up.received_bytes for run in await asyncio.gather(*tests)] == [1000, 2000]
            job = goodput.start.test(server.target, **LONG)
            async for event in job:
                if event.event == "interval":
                    break
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(job, 0.1)
            assert not job.is_running
            assert len(await goodput.aio.history_list()) == 3
        assert not server.is_running
        assert len([run async for run in server]) == 3

    asyncio.run(main())


def test_a_server_does_not_outlive_a_caller_that_is_killed():
    code = f"import goodput; print(goodput.serve(**{ANY_PORT}).port, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as caller:
        address = ("127.0.0.1", int(caller.stdout.readline()))
        socket.create_connection(address).close()
        caller.kill()

    def probe():
        for _ in range(300):
            socket.create_connection(address).close()
            time.sleep(0.1)

    with pytest.raises(ConnectionError):
        probe()
