import asyncio
import enum
import inspect
import os
import pickle
import signal
import time
import typing
from decimal import Decimal
from ipaddress import ip_network

import pytest
from conftest import ANY_PORT

import goodput


def test_each_error_code_has_an_exception():
    codes = typing.get_args(goodput.ErrorCode)
    assert [goodput.GoodputError.of(code, "").code for code in codes] == list(codes)
    assert type(goodput.GoodputError.of("on-fire", "")) is goodput.OtherError


def test_a_failure_is_raised_with_its_result(closed):
    with pytest.raises(goodput.RefusedError, match="refused the connection") as raised:
        goodput.test(closed)
    copied = pickle.loads(pickle.dumps(raised.value))
    assert (copied.code, copied.result.up, str(copied)) == ("refused", None, str(raised.value))


def test_other_failures(server, silent):
    for error, call in [
        (goodput.TimedOutError, lambda: goodput.test(silent, timeout=0.2)),
        (goodput.UsageError, lambda: goodput.test(server.target, rate="fast")),
        (goodput.UsageError, lambda: goodput.test(server.target, down="no")),
        (goodput.UsageError, lambda: goodput.test(server.target, label=True)),
        (goodput.UsageError, lambda: goodput.compare(server.target)),
        (goodput.UsageError, lambda: goodput.serve(**ANY_PORT, max_tests=0)),
        (goodput.UsageError, lambda: goodput.history.export(output="x", format="pdf")),
        (goodput.NoDataError, lambda: goodput.history.show("zzzz")),
        (goodput.NoDataError, lambda: goodput.predict("127.0.0.1:9", size="1G")),
        (
            goodput.PortInUseError,
            lambda: goodput.serve(bind="127.0.0.1", port=server.port, only="iperf3"),
        ),
        (goodput.PortInUseError, lambda: goodput.serve(**ANY_PORT, nuttcp_port=server.port)),
        (goodput.UsageError, lambda: goodput.history.delete(search=" ", yes=True)),
        (TypeError, lambda: goodput.test(server.target, tiem=5)),
        (TypeError, lambda: goodput.test(server.target, on_event=asyncio.sleep)),
        (ValueError, lambda: goodput.history.list(history_file="")),
        (ValueError, lambda: goodput.test(server.target, tag={"a=b": "c"})),
    ]:
        with pytest.raises(error):
            call()


@pytest.mark.parametrize(
    "text", ["--help", "--output=x", "-J", "a b; $(id) 'c' \"d\"", "Küche=1,2"]
)
def test_text_never_becomes_a_flag(server, text):
    run = goodput.test(server.target, bytes=1, label=text, tag={"k": text})
    assert (run.label, run.tags) == (text, {"k": text})
    assert [entry.id for entry in goodput.history.list(label=text)] == [run.id]
    with pytest.raises(goodput.UsageError, match=r"host|target"):
        goodput.test(text)
    with pytest.raises(goodput.NoDataError):
        goodput.history.show(text)


def test_a_secret_stays_off_the_command_line():
    options = {"allow_target": "127.0.0.1", "token": "correct-horse", **ANY_PORT}
    with goodput.serve(**options) as server, open(f"/proc/{server.pid}/cmdline") as line:
        assert "correct-horse" not in line.read()


def test_a_crash_is_an_exception(server):
    job = goodput.start.test(server.target, time=60, rate="1M")
    next(iter(job))
    os.kill(job.pid, signal.SIGKILL)
    with pytest.raises(goodput.CrashedError, match="signal 9"):
        job.result()


def test_a_servers_crash_is_an_exception():
    server = goodput.serve(**ANY_PORT)
    os.kill(server.pid, signal.SIGKILL)
    for call in (server.stop, lambda: list(server)):
        with pytest.raises(goodput.CrashedError, match="signal 9"):
            call()


def test_other_types_are_given_by_their_value(server):
    way = enum.Enum("Way", {"BACK": "down"}).BACK
    tags = {"net": ip_network("10.0.0.0/30")}
    run = goodput.test(server.target, bytes=1, direction=way, rate=Decimal("1E+6"), tag=tags)
    assert (run.plan.direction, run.plan.rate_bits_per_second) == ("down", 1_000_000)
    assert run.tags == {"net": "10.0.0.0/30"}


def test_the_functions_can_be_sent_to_another_process():
    for function in (goodput.test, goodput.history.import_, goodput.aio.history_list):
        assert pickle.loads(pickle.dumps(function)) is function


def test_a_hang_ends_after_the_deadline(silent):
    began = time.monotonic()
    job = goodput.start.test(silent, timeout=60, deadline=Decimal("0.5"))
    os.kill(job.pid, signal.SIGSTOP)
    with pytest.raises(goodput.DeadlineError):
        job.result()
    assert time.monotonic() - began < 30


def test_a_missing_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("GOODPUT_BINARY", str(tmp_path / "none"))
    with pytest.raises(goodput.CrashedError, match="none: No such file"):
        goodput.history.path()


def test_the_functions_show_their_keywords():
    assert "min_rate" in inspect.signature(goodput.test).parameters
    assert "Parallel streams" in goodput.aio.sweep.__doc__
