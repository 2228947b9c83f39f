"""What the device has to offer: cores and memory."""

from __future__ import annotations

import heapq
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final

from tokentrie.kernels.processor import apple_setting

MAX_DEFAULT_THREADS: Final = 16  # past this, small models wait on memory and barriers


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    """Without the words that stand for no limit, "max" and "-1"."""
    return [int(word) for word in _text(path).split() if word.isdecimal()]


def _entry(path: Path, label: str) -> list[int]:
    return [int(number) for number in re.findall(rf"(?m)^{label}\s+(\d+)", _text(path))]


def _control_groups(root: Path) -> Iterator[Path]:
    """This process's version 2 cgroup and those above it."""
    lines = _text(root / "proc/self/cgroup").splitlines()
    own = Path(next((line[4:] for line in lines if line.startswith("0::/")), ""))
    return (root / "sys/fs/cgroup" / group for group in (own, *own.parents))


def _apple_cores() -> int:
    """The physical ones, less the efficiency cores. 0 on other systems."""
    return apple_setting("hw.perflevel0.physicalcpu") or apple_setting("hw.physicalcpu")


def default_threads(root: Path = Path("/"), cpus: set[int] | None = None) -> int:
    """One for each big physical core that the affinity mask and CPU quota let this process use."""
    if cpus is None and hasattr(os, "sched_getaffinity"):
        cpus = os.sched_getaffinity(0)
    if cpus is None:  # where nothing tells the topology, half is what is usually big and physical
        cores = _apple_cores() or (os.cpu_count() or 2) // 2
        return max(1, min(cores, MAX_DEFAULT_THREADS))
    speeds = {}
    for cpu in cpus:
        folder = root / f"sys/devices/system/cpu/cpu{cpu}"
        core = _text(folder / "topology/thread_siblings_list") or cpu
        speed = _numbers(folder / "cpu_capacity") or _numbers(folder / "cpufreq/cpuinfo_max_freq")
        speeds[core] = max(speed, default=1)
    # Every thread waits for the slowest at each node, so little cores do more harm than good.
    # A phone's lone prime core must not make its other big cores look little.
    *_, big = heapq.nlargest(2, speeds.values())
    limits = [sum(speed >= 0.7 * big for speed in speeds.values()), MAX_DEFAULT_THREADS]
    old = root / "sys/fs/cgroup/cpu"
    quotas = [_numbers(group / "cpu.max") for group in _control_groups(root)]
    quotas.append(_numbers(old / "cpu.cfs_quota_us") + _numbers(old / "cpu.cfs_period_us"))
    limits += [quota[0] // quota[1] for quota in quotas if len(quota) == 2]
    return max(1, min(limits))


def available_memory(root: Path = Path("/")) -> int:
    """Bytes that this process could still use; 2 GiB where the system does not say."""
    limits = [kibibytes << 10 for kibibytes in _entry(root / "proc/meminfo", "MemAvailable:")]
    caps = [(group / "memory.max", "anon") for group in _control_groups(root)]
    caps.append((root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "total_rss"))
    for cap, label in caps:
        used = sum(_entry(cap.with_name("memory.stat"), label))  # cached files would give way
        limits += [max(0, limit - used) for limit in _numbers(cap)]
    return min(limits, default=2 << 30)


def is_address_space_limited(root: Path = Path("/")) -> bool:
    """As by `ulimit -v` or `-d`, which count what is reserved and not what is used."""
    return bool(_entry(root / "proc/self/limits", "Max (?:address space|data size)"))


def spare_cores(ours: int, root: Path = Path("/")) -> float:
    """Cores that no other program wants at this instant; infinite where the system does not say."""
    try:
        runnable = int((root / "proc/loadavg").read_text().split()[3].partition("/")[0])
    except (OSError, ValueError, IndexError):
        return math.inf
    return (os.cpu_count() or 1) - (runnable - ours)


class ThreadGovernor:
    """Gives up threads while other programs hold their cores.

    ggml's threads spin at a barrier after every node, so one that is waiting for a core stalls
    them all, and a pass can take twenty times as long. That shows as less processor time than
    threads times wall time.
    """

    _WINDOW: Final = 0.06  # seconds of passes for each verdict
    _FIRST_WAIT: Final = 0.5
    _LONGEST_WAIT: Final = 16.0

    def __init__(self, most: int, spare: Callable[[int], float] = spare_cores) -> None:
        self.most = self.threads = most
        self._spare = spare
        self._wall = self._busy = 0.0
        self._suspicious = False
        self._wait = self._FIRST_WAIT
        self._retry_at = math.inf

    def record(self, wall: float, busy: float) -> None:
        """Takes a pass's wall and processor seconds, and may change `threads`."""
        self._wall += wall
        self._busy += busy
        if (now := time.monotonic()) >= self._retry_at:
            self._retry(now)
        if self._wall < self._WINDOW:
            return
        cores = self._busy / self._wall
        self._wall = self._busy = 0.0
        if self.threads == 1 or cores > self.threads - 0.4:
            self._suspicious = False
            if self.threads == self.most:
                self._wait = self._FIRST_WAIT
        elif self._suspicious or self._spare(self.threads) < self.threads:
            self.threads = max(1, min(self.threads - 1, round(cores)))
            self._suspicious, self._retry_at = False, now + self._wait
            self._wait = min(2 * self._wait, self._LONGEST_WAIT)
        else:  # one slow window may be page faults
            self._suspicious = True

    def free_now(self, running: int) -> int:
        """The threads for a pass too short to judge, as other threads' time is counted a tick late.

        `running` says how many of ours want a core at this instant.
        """
        return int(max(1, min(self.most, self._spare(running))))

    def _retry(self, now: float) -> None:
        """A failed try is costly, so none is made while the cores are plainly taken."""
        self._retry_at = now + self._FIRST_WAIT
        if (threads := int(min(self.most, self._spare(self.threads)))) > self.threads:
            self.threads, self._suspicious = threads, True
            self._wall = self._busy = 0.0
        if self.threads == self.most:
            self._retry_at = math.inf
