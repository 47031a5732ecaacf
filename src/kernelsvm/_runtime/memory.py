"""How much memory this process can still use."""

import os
import sys

from kernelsvm._runtime.control_groups import read_number, spare_memory

if sys.platform == "linux":
    import resource

MEGABYTE = 2**20
# This much is taken to be free where the system does not say.
ASSUMED_BYTES = 4096 * MEGABYTE


def available_bytes() -> int:
    """Return the memory that is free to this process, within its container's and its own limits."""
    if sys.platform != "linux":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2 if os.name == "posix" else ASSUMED_BYTES
    room = [1024 * (read_number("/proc/meminfo", "MemAvailable:") or ASSUMED_BYTES // 1024), *spare_memory()]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        room.append(address_space - 1024 * (read_number("/proc/self/status", "VmSize:") or 0))
    return max(0, min(room))
