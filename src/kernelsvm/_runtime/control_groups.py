"""The limits that Linux's control groups, of either version, put on this process.

A container or a batch job lies in nested groups, and the tightest limit among them holds.
"""

import math
from collections.abc import Iterator

ROOT = "/sys/fs/cgroup"
# This file has a line for each hierarchy: its number, its controllers in version 1, and the path of our group.
MEMBERSHIP = "/proc/self/cgroup"


def cpu_quota() -> float:
    """Return how many CPUs' worth of time the process may use, which is infinite if nothing limits it."""
    quotas = [math.inf]
    for folder, is_version_1 in _groups("cpu"):
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if is_version_1 else ["cpu.max"]
        match [word for name in names for word in _text(f"{folder}/{name}").split()]:
            # Where there is no quota, the file says "max" or -1.
            case [quota, period] if quota.isdecimal() and period.isdecimal():
                quotas.append(int(quota) / int(period))
    return min(quotas)


def spare_memory() -> Iterator[int]:
    """Yield the bytes left to each group that has a limit. Cached files count as free, as they can be dropped."""
    for folder, is_version_1 in _groups("memory"):
        name, counter = ("memory.limit_in_bytes", "total_rss") if is_version_1 else ("memory.max", "anon")
        # Version 1 also reports the limits of enclosing groups that a container cannot see.
        limits = read_number(f"{folder}/{name}"), read_number(f"{folder}/memory.stat", "hierarchical_memory_limit")
        yield from (limit - (read_number(f"{folder}/memory.stat", counter) or 0) for limit in limits if limit)


def read_number(path: str, name: str = "") -> int | None:
    """Return the whole number that follows `name` in a file, or that begins it."""
    words = ["", *_text(path).split(), ""]
    value = words[words.index(name) + 1] if name in words else ""
    return int(value) if value.isdecimal() else None


def _groups(controller: str) -> Iterator[tuple[str, bool]]:
    """Yield the folder of each group that encloses this process, and whether it is of version 1.

    Some may not exist, because a container can have its own group mounted as the root.
    """
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root, steps = f"{ROOT}/{controller}" if controllers else ROOT, path.rstrip("/").split("/")
            for depth in range(1, len(steps) + 1):
                yield root + "/".join(steps[:depth]), bool(controllers)


def _text(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().decode(errors="surrogateescape")
    except OSError:
        return ""
