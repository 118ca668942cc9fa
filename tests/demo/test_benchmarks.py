"""The benchmark's own arithmetic, and each peer on a small case."""

import json
import runpy
import sys
from contextlib import suppress

import pandas as pd
import pytest

from benchmarks.bench import INTERFACES, Bench
from benchmarks.cases import Loop, StoredCase
from benchmarks.meter import Cost, measure
from benchmarks.split import WRITING, split
from benchmarks.yardsticks import yardstick
from endcap.settings import Settings
from tests.processes import finish, start


def test_a_childs_memory_counts():
    child = "import time; held = b'x' * 200 * 2**20; time.sleep(1)"
    cost = measure([sys.executable, "-c", f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"])
    assert 200 < cost.memory < 300


def test_a_failed_command_is_no_measurement():
    with pytest.raises(SystemExit, match="out of order"):
        measure([sys.executable, "-c", "raise SystemExit('out of' + ' order')"])


def test_a_sample_is_scaled_and_says_so(monkeypatch):
    monkeypatch.setattr("benchmarks.cases._cpu_seconds", iter([0.0, 2.0]).__next__)
    loop = Loop()
    assert loop.map(str, range(10), "markets", most=2) == ["0", "1"]
    assert (loop.sampled, loop.more_cpu) == (True, 8)
    assert "2 of 10 markets" in loop.note


def test_of_several_settings_one_counts_with_all_of_its_groups(monkeypatch):
    monkeypatch.setattr("benchmarks.cases._cpu_seconds", iter([0.0, 0.0, 1.0, 1.0, 2.0, 2.0]).__next__)
    loop = Loop()
    loop.each_setting(lambda _: loop.map(str, range(10), "markets", most=2), ["one", "other"])
    assert 2 + loop.more_cpu == 5


def test_a_peers_groups_go_to_other_processes_and_come_back_in_order():
    script = "import os; from benchmarks.cases import Loop; me = os.getpid(); "
    script += "assert Loop(cores=2).map(lambda n: (n, os.getpid() != me), [3, 4], '', 9) == [(3, True), (4, True)]"
    finish(start(sys.executable, "-c", script))


def test_the_parts_of_a_run_add_up():
    times = {"started_at": pd.Timestamp(10, unit="s"), "finished_at": pd.Timestamp(24, unit="s")}
    run = pd.Series({**times, "step_seconds": json.dumps({WRITING: 4})})
    rows = [(11, 14, False, False), (13, 18, True, False), (17, 19, False, True), (21, 23, False, False)]
    stages = pd.DataFrame(rows, columns=["start", "end", "fits", "log"])
    parts = {"start-up": 10, "Delta's log": 1, "reading": 2, "model": 5, "driver": 2, "writing": 5}
    assert split(Cost(started=0, wall=25), run, stages) == pytest.approx(parts, abs=0.01)


@pytest.mark.parametrize(
    ("job", "figure", "low", "high"),
    [("shelf_state", "empty_ap", 0.4, 1), ("sell_through", "p_mae", 0, 0.25), ("geo_potential", "spearman", 0.1, 1)],
)
def test_peers_do_better_than_chance(job, figure, low, high, tmp_path):
    case, ruler = StoredCase(tmp_path), yardstick(job)
    case.write(ruler.make(**ruler.SIZES["small"]))
    scores = {}
    for name, peer in ruler.PEERS.items():
        loop = Loop()
        answer = peer(case, loop)
        if figures := answer and ruler.figures(case, answer, loop.sampled):  # Some peers are for other kinds of case.
            scores[name] = figures[figure]
    assert len(scores) >= 2
    assert all(low < score < high for score in scores.values()), scores


@pytest.mark.parametrize("interface", INTERFACES)
def test_each_interface_passes_the_same_settings(interface, tmp_path, monkeypatch):
    commands, calls = [], []
    monkeypatch.setattr("benchmarks.bench.measure", lambda words, _: commands.append([*map(str, words)]))
    monkeypatch.setattr("endcap.verbs.run", lambda *names, **options: calls.append((names, options)))
    bench = Bench(tmp_path, tmp_path, interface, 1, {"tracking.enabled": "false"})
    bench.endcap("run", "shelf_state", warehouse=tmp_path, as_of="2025-10-15", events=tmp_path)
    script = next(place for place, word in enumerate(commands[0]) if word.endswith((".py", "/endcap")))
    monkeypatch.setattr(sys, "argv", commands[0][script:])
    with suppress(SystemExit):
        runpy.run_path(sys.argv[0], run_name="__main__")
    [(names, options)] = calls
    platform = Settings.load(None, options["settings"]).platform
    assert (names, options["warehouse"], options["as_of"]) == (("shelf_state",), str(tmp_path), "2025-10-15")
    assert (platform.spark.cores, platform.tracking.enabled) == (1, False)
    assert platform.spark.conf["spark.eventLog.dir"] == str(tmp_path)
