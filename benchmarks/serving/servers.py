"""Servers on loopback, and the CPU time that they use."""

import asyncio
import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import httpx

from benchmarks.processes import cpu_s, family


@dataclass(frozen=True)
class Call:
    url: str
    headers: Mapping[str, str]
    body: bytes | None = None  # With one it is a POST.

    @property
    def method(self) -> str:
        return "POST" if self.body else "GET"

    def json(self) -> dict:
        reply = httpx.request(self.method, self.url, headers=self.headers, content=self.body, trust_env=False)
        return reply.raise_for_status().json()


@dataclass(frozen=True)
class Server:
    url: str
    pid: int

    def cpu_s(self) -> float:
        return cpu_s(family(self.pid))


@contextlib.contextmanager
def running(command: Sequence[object], port: int, ready: str, env: Mapping[str, str], folder: Path) -> Iterator[Server]:
    url, log = f"http://127.0.0.1:{port}", folder / f"{port}.log"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("METERLENS_")}
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env=inherited | dict(env),
            cwd=folder,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 180
        while not _answers(url + ready):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.3)
        yield Server(url, process.pid)
    finally:
        for pid in family(process.pid) if process.poll() is None else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()


def _answers(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


async def send_all(calls: Sequence[Call], connections: int) -> None:
    waiting = iter(calls)

    async def keep_sending(session: aiohttp.ClientSession) -> None:
        for call in waiting:
            async with session.request(call.method, call.url, headers=call.headers, data=call.body) as reply:
                await reply.read()

    async with aiohttp.ClientSession(raise_for_status=True, skip_auto_headers=["Accept-Encoding"]) as session:
        await asyncio.gather(*(keep_sending(session) for _ in range(connections)))
