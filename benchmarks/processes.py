"""The CPU time and memory of processes, from Linux's /proc. One that has ended counts as nothing."""

import os
from collections.abc import Iterable
from pathlib import Path

TICKS_PER_S = os.sysconf("SC_CLK_TCK")


def _read(pid: int, file: str) -> str:
    try:
        return Path(f"/proc/{pid}/{file}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def _stat(pid: int) -> list[str]:
    """The fields after the program's name, which may itself hold spaces."""
    return _read(pid, "stat").rpartition(")")[2].split()


def family(root: int) -> list[int]:
    """A process and all its descendants, which may have left its group."""
    pids = (int(folder.name) for folder in Path("/proc").glob("[0-9]*"))
    parents = {pid: int(fields[1]) for pid in pids if (fields := _stat(pid))}
    found = [root]
    for member in found:
        found += [pid for pid, parent in parents.items() if parent == member]
    return found


def cpu_s(pids: Iterable[int], with_ended_children: bool = False) -> float:
    """User and system time, added up."""
    times = slice(11, 15 if with_ended_children else 13)
    return sum(int(ticks) for pid in pids for ticks in _stat(pid)[times]) / TICKS_PER_S


def machine_cpu_s() -> float:
    """All that the cores have done, for anyone."""
    user, nice, system, _idle, _waiting, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + sum(interrupts)) / TICKS_PER_S


def _size_bytes(pid: int, file: str, field: str) -> int:
    return sum(1024 * int(line.split()[1]) for line in _read(pid, file).splitlines() if line.startswith(f"{field}:"))


def resident_bytes(pid: int) -> int:
    return _size_bytes(pid, "status", "VmRSS")


def peak_bytes(pid: int) -> int:
    """The highest resident memory. Unlike getrusage's, it does not count what the parent process held."""
    return _size_bytes(pid, "status", "VmHWM")


def proportional_bytes(pid: int) -> int:
    """Resident memory with each shared page divided among its users, so that a sum counts it once."""
    return _size_bytes(pid, "smaps_rollup", "Pss")


def anonymous_bytes(pid: int) -> int:
    """The same without mapped files, whose share moves with whatever else on the machine uses those libraries."""
    return _size_bytes(pid, "smaps_rollup", "Pss_Anon")
