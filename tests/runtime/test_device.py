import math
from types import SimpleNamespace

import pytest

from tokentrie.runtime import device
from tokentrie.runtime.device import ThreadGovernor, available_memory, default_threads, spare_cores

GROUP = {"proc/self/cgroup": "1:cpu:/other\n0::/app/worker\n"}


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def per_cpu(name, values):
    return {f"sys/devices/system/cpu/cpu{cpu}/{name}": value for cpu, value in enumerate(values)}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"hw.perflevel0.physicalcpu": 8, "hw.physicalcpu": 10}, 8),
        ({"hw.physicalcpu": 6}, 6),  # Intel
        ({}, 5),  # Windows
    ],
)
def test_threads_where_there_is_no_affinity_mask(monkeypatch, settings, expected):
    monkeypatch.setattr(device, "os", SimpleNamespace(cpu_count=lambda: 10))
    monkeypatch.setattr(device, "apple_setting", lambda name: settings.get(name, 0))
    assert default_threads() == expected


def old_quota(quota):
    folder = "sys/fs/cgroup/cpu"
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("files", "cpus", "expected"),
    [
        ({}, range(4), 4),
        ({}, range(64), 16),
        (per_cpu("topology/thread_siblings_list", ["0,2", "1,3"] * 2), range(4), 2),
        (per_cpu("topology/thread_siblings_list", ["0,2", "1,3"] * 2), [0, 2], 1),
        (per_cpu("cpu_capacity", [400] * 4 + [1024] * 2), range(6), 2),
        (per_cpu("cpu_capacity", [400] * 4 + [1024] * 2), range(4), 4),
        (per_cpu("cpu_capacity", [250] * 4 + [650] * 3 + [1024]), range(8), 4),
        (per_cpu("cpufreq/cpuinfo_max_freq", [1400000] * 2 + [2400000] * 3), range(5), 3),
        (GROUP | {"sys/fs/cgroup/app/worker/cpu.max": "max 100000"}, range(8), 8),
        (GROUP | {"sys/fs/cgroup/app/cpu.max": "250000 100000"}, range(8), 2),
        ({"sys/fs/cgroup/cpu.max": "20000 100000"}, range(8), 1),
        (old_quota(300000), range(8), 3),
        (old_quota(-1), range(8), 8),
    ],
)
def test_default_threads(tmp_path, files, cpus, expected):
    assert default_threads(tree(tmp_path, files), set(cpus)) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8000 << 10),
        (GROUP | {"sys/fs/cgroup/app/worker/memory.max": "max"}, 8000 << 10),
        (GROUP | {"sys/fs/cgroup/app/memory.max": 5000}, 5000),
        ({"sys/fs/cgroup/memory.max": 5000, "sys/fs/cgroup/memory.stat": "anon 900\nfile 7"}, 4100),
        ({"sys/fs/cgroup/memory/memory.limit_in_bytes": 2**63 - 4096}, 8000 << 10),
        ({"sys/fs/cgroup/memory/memory.limit_in_bytes": 7000}, 7000),
        ({"proc/meminfo": ""}, 2 << 30),
    ],
)
def test_available_memory(tmp_path, files, expected):
    system = {"proc/meminfo": "MemTotal: 9000 kB\nMemAvailable:   8000 kB"}
    assert available_memory(tree(tmp_path, system | files)) == expected


@pytest.fixture
def run(monkeypatch):
    """Feeds a governor passes of 20 ms on so many free cores, and lists the threads they used."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(device, "time", clock)

    def feed(governor, seconds, cores):
        used = []
        for _ in range(round(seconds / 0.02)):
            used.append(governor.threads)
            clock.now += 0.02
            governor.record(0.02, 0.02 * 0.98 * min(cores, governor.threads))
        return used

    return feed


def test_an_idle_machine_keeps_its_threads_through_a_hiccup(run):
    governor = ThreadGovernor(4, lambda ours: math.inf)
    used = run(governor, 0.6, cores=4) + run(governor, 0.04, cores=1) + run(governor, 1, cores=4)
    assert set(used) == {4}


@pytest.mark.parametrize(("most", "cores", "expected"), [(2, 1.5, 1), (4, 2, 2), (8, 0.3, 1)])
def test_threads_are_given_up_under_contention_and_taken_back(run, most, cores, expected):
    governor = ThreadGovernor(most, lambda ours: math.inf)
    assert run(governor, 0.3, cores)[-1] == expected
    assert run(governor, 120, cores).count(most) < 0.02 * 120 / 0.02
    assert run(governor, 17, most)[-1] == most


def test_no_try_is_made_while_the_system_reports_the_cores_taken(run):
    spare = 1
    governor = ThreadGovernor(2, lambda ours: spare)
    assert run(governor, 60, cores=1).count(2) <= 4
    spare = 2
    assert run(governor, 1, cores=2)[-1] == 2


def test_spare_cores_leave_out_other_programs_threads(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    assert spare_cores(2, tmp_path) == math.inf
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/loadavg").write_text("0.50 0.40 0.30 5/120 999\n")
    assert spare_cores(2, tmp_path) == 1


@pytest.mark.parametrize(("spare", "threads"), [(math.inf, 4), (2, 2), (-3, 1)])
def test_a_short_pass_takes_the_cores_that_nobody_wants(spare, threads):
    governor = ThreadGovernor(4, lambda ours: spare)
    assert (governor.free_now(1), governor.threads) == (threads, 4)
