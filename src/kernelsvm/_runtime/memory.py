"""How much memory this process can still use."""

import os
import sys
from pathlib import Path

from kernelsvm._runtime.imports import import_late

MEGABYTE = 2**20
ASSUMED_BYTES = 4096 * MEGABYTE  # where the system does not say


def available_bytes() -> int:
    """Return the memory that is free to this process, within its container's and its own limits."""
    if sys.platform != "linux":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2 if os.name == "posix" else ASSUMED_BYTES
    resource = import_late("resource")
    room = [1024 * (_field("/proc/meminfo", "MemAvailable:") or ASSUMED_BYTES // 1024)]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        room.append(address_space - 1024 * (_field("/proc/self/status", "VmSize:") or 0))
    for limit_file, usage_file, counter in _cgroup_files():
        if limit := _field(limit_file):
            room.append(limit - (_field(usage_file, counter) or 0))
    return max(0, min(room))


def _cgroup_files() -> list[tuple[str, str, str]]:
    """List the limit, the statistics and the counter of unreclaimable memory, for each enclosing control group."""
    root = Path("/sys/fs/cgroup")
    own = [line[4:] for line in _text("/proc/self/cgroup").splitlines() if line.startswith("0::/")]
    groups = [root / folder for path in own for folder in (Path(path), *Path(path).parents)]
    version_1 = (f"{root}/memory/memory.limit_in_bytes", f"{root}/memory/memory.stat", "total_rss")
    return [version_1, *((f"{group}/memory.max", f"{group}/memory.stat", "anon") for group in groups)]


def _text(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def _field(path: str, name: str = "") -> int | None:
    """Read the number after `name` in a file, or its first word."""
    words = ["", *_text(path).split(), ""]
    value = words[words.index(name) + 1] if name in words else ""
    return int(value) if value.isdecimal() else None
