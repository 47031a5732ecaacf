"""How much memory this process can still use."""

import os
import sys

from kernelsvm._runtime.control_groups import read_number, spare_memory

if sys.platform == "linux":
    import resource
elif sys.platform == "win32":
    import ctypes

    class MemoryStatus(ctypes.Structure):
        """Windows's MEMORYSTATUSEX."""

        _fields_ = (
            ("length", ctypes.c_uint32),
            ("load", ctypes.c_uint32),
            ("total_physical", ctypes.c_uint64),
            ("free_physical", ctypes.c_uint64),
            ("total_commit", ctypes.c_uint64),
            ("free_commit", ctypes.c_uint64),
            ("virtual", ctypes.c_uint64 * 3),
        )


MEGABYTE = 2**20
# This much is taken to be free where /proc is not mounted.
ASSUMED_BYTES = 4096 * MEGABYTE


def available_bytes() -> int:
    """Return the memory that is free to this process, within its container's and its own limits."""
    if sys.platform == "win32":
        status = MemoryStatus(ctypes.sizeof(MemoryStatus))
        if not ctypes.windll.kernel32.GlobalMemoryStatusEx(ctypes.byref(status)):
            raise ctypes.WinError()
        # Windows refuses an allocation beyond what this process may commit, even if it would never be touched.
        return min(status.free_physical, status.free_commit)
    if sys.platform != "linux":
        # macOS fills idle memory with caches and compresses the rest, so its count of free pages says little.
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    room = [1024 * (read_number("/proc/meminfo", "MemAvailable:") or ASSUMED_BYTES // 1024), *spare_memory()]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        room.append(address_space - 1024 * (read_number("/proc/self/status", "VmSize:") or 0))
    return max(0, min(room))
