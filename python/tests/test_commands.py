import json
import re
import subprocess
from contextlib import ExitStack
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from conftest import ANY_PORT

import goodput


def test_a_download_from_real_iperf3(iperf3):
    run = goodput.test(iperf3, time=timedelta(seconds=1), down=True, rate=2e7, max_latency=1e-7)
    assert isinstance(run, goodput.Run)
    assert run.up is None
    assert run.down.bits_per_second == pytest.approx(8 * run.down.received_bytes / run.down.seconds)
    assert (run.plan.rate_bits_per_second, run.plan.time_seconds) == (20_000_000, 1)
    assert abs(datetime.now(timezone.utc) - run.time) < timedelta(minutes=1)
    assert [(check.limit, check.passed) for check in run.checks] == [(1e-7, False)]
    assert json.loads(json.dumps(run.to_dict())) == goodput.history.show(run.id).to_dict()


def test_real_iperf3_is_served_and_its_count_is_ours(server):
    words = ["iperf3", "-c", "127.0.0.1", "-p", str(server.port), "-n", "1M", "-J"]
    theirs = json.loads(subprocess.run(words, capture_output=True, check=True, timeout=30).stdout)
    served = next(iter(server))
    assert served.role == "server"
    assert served.up.received_bytes == theirs["end"]["sum_received"]["bytes"] > 0


def test_events_are_typed_and_add_up(server):
    events = []
    run = goodput.test(
        server.target, bytes=300_000, rate="8M", interval=0.1, on_event=events.append
    )
    assert (events[0].event, events[-1].data) == ("started", run)
    assert sum(event.data.bytes for event in events if event.event == "interval") == 300_000


def test_studies(server, iperf3):
    series = goodput.repeat(server.target, repeat=2, bytes="64K")
    assert series.cells[0].up.n == 2
    varied = {"streams": range(1, 3), "window": "64K..128K"}
    series = goodput.sweep(server.target, vary=varied, bytes="64K", repeat=1)
    plans = [cell.runs[0].plan for cell in series.cells]
    assert [(plan.streams, plan.window_bytes >> 10) for plan in plans] == [
        (1, 64), (1, 128), (2, 64), (2, 128),
    ]  # fmt: skip
    series = goodput.compare([server.target, iperf3], time=0.2, rate="5M", repeat=2)
    assert isinstance(series.cells[1].up.difference, goodput.Difference)
    assert isinstance(goodput.history.show(series.id), goodput.Series)
    assert len(goodput.history.studies()) == 3


def test_diagnose(iperf3):
    events = []
    found = goodput.diagnose(iperf3, up=True, time=1, no_udp=True, on_event=events.append)
    assert found.findings[0].summary
    assert [event.data for event in events if event.event == "experiment"] == found.experiments
    assert isinstance(goodput.history.show("last"), goodput.Diagnosis)


def test_capacity_and_trace(server):
    found = goodput.capacity(server.target, max_rate="1M", step_time=0.2, loss=20)
    assert (found.loss_threshold_percent, len(found.steps) > 0) == (20, True)
    assert goodput.trace("127.0.0.1", probes=1, no_names=True).hops[0].address == "127.0.0.1"


def test_watch(server):
    watch = goodput.watch(server.target, time=1)
    assert (watch.finished, watch.paths[0].method) == (True, "goodput")


def test_mesh():
    with ExitStack() as stack:
        options = {"allow_target": "127.0.0.0/8", "token": "correct-horse", **ANY_PORT}
        hosts = [stack.enter_context(goodput.serve(**options)).target for _ in range(2)]
        mesh = goodput.mesh(*hosts, time=0.2, rate="5M", token="correct-horse")
    assert {(pair.from_, pair.to) for pair in mesh.pairs} == {tuple(hosts), tuple(hosts[::-1])}
    assert all(pair.bits_per_second > 0 for pair in mesh.pairs)
    assert isinstance(goodput.history.diff(mesh.id, mesh.id), goodput.MeshDiff)


def test_the_history(server, closed, tmp_path):
    history = goodput.history
    first = goodput.test(server.target, bytes="1M", tag={"band": "5GHz", "floor": 2})
    second = history.rerun(first.id)
    assert second.tags == {"band": "5GHz", "floor": "2"}
    assert history.diff(first.id, second.id).same_path
    assert goodput.predict(server.target, size="1GB").based_on == 2
    assert history.edit(second.id, label="after", untag="band").edited == 1
    assert [entry.id for entry in history.list(tag=["band"])] == [first.id]
    assert len(history.list(since=datetime.now() - timedelta(hours=1))) == 2
    assert history.list(until=datetime.now(timezone.utc).date() - timedelta(days=2)) == []
    history.export(output="-")
    other = tmp_path / "other.db"
    assert history.import_("-", history_file=other).imported == 2
    assert history.path(history_file=other).path == str(other)
    assert history.delete(first.id, second.id).deleted == 2
    with pytest.raises(goodput.RefusedError):
        goodput.test(closed)
    assert history.show("last").error_code == "refused"


def test_the_manuals_examples_run(server, capsys):
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    examples = "".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    examples = examples.replace('"nas"', f'"{server.target}", rate="5M", bytes=9999')
    exec(examples.replace(", time=60", ""), {})  # noqa: S102
    assert len(capsys.readouterr().out.splitlines()) == 4
