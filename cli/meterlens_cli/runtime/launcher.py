"""Starts the parts of an installation on this machine, and keeps each on a port that is its own."""

import json
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from typing import IO

from redis import Redis, RedisError

from meterlens_cli.runtime.address import LOOPBACK, free_ports, is_port_free
from meterlens_cli.runtime.private_redis import prepare_redis
from meterlens_cli.runtime.supervisor import Child, Supervisor
from meterlens_shared.errors import InvalidInput, Unavailable
from meterlens_shared.settings import Settings

READY_WITHIN_S = 180
CONFIGURED_REDIS_WITHIN_S = 10
PING_TIMEOUT_S = 2
MAX_DEATHS_AT_START = 2


class Launcher:
    """The private Redis and each service get a free port on loopback.

    Another program can take that port before its part does, or while the part is dead. The part then gets another, and
    the parts that call it are started again with the new address.
    """

    def __init__(
        self,
        settings: Settings,
        supervisor: Supervisor,
        output: IO[bytes] | None,
        gateway_address: tuple[str, int] = (LOOPBACK, 0),
    ) -> None:
        self.settings = settings.model_copy()  # its `redis_url` follows the private Redis
        self._supervisor = supervisor
        self._output = output
        self._gateway_host, self._gateway_port = gateway_address
        self._ports: dict[str, int] = {}
        self._env = dict(os.environ)
        supervisor.on_death = self._recover

    def connect_redis(self) -> None:
        """Wait for the configured Redis to answer or, where there is none, start a private one."""
        if self.settings.redis_url:
            self.wait_until(self._redis_answers, "Redis", CONFIGURED_REDIS_WITHIN_S)
        else:
            self._choose_ports(["redis"])
            self._start(["redis"])
            self.wait_until(self._redis_answers, "Redis")

    def start_parts(self, services: Sequence[str]) -> None:
        """Start these services, the gateway and a worker."""
        temporary = self.settings.data_dir / "meterlens-tmp"  # copies of uploads are personal data too
        shutil.rmtree(temporary, ignore_errors=True)
        temporary.mkdir(exist_ok=True)
        self._env["TMPDIR"] = str(temporary)
        self._env["METERLENS_DATA_DIR"] = str(self.settings.data_dir)
        self._env["METERLENS_INTERNAL_SECRET"] = self._env.get("METERLENS_INTERNAL_SECRET") or secrets.token_hex(32)
        self._env["METERLENS_SOURCE_KEY"] = self._env.get("METERLENS_SOURCE_KEY") or self._own_source_key()
        self._choose_ports(services)
        self._start([*services, "gateway", "worker"])

    def wait_until(self, is_ready: Callable[[], bool], what: str, within_s: float = READY_WITHIN_S) -> None:
        """Supervise the parts until `is_ready`, or raise once time is up or one of them keeps dying."""
        deadline = time.monotonic() + within_s
        while not is_ready():
            if not self._supervisor.watch():
                raise KeyboardInterrupt
            children = self._supervisor.children.values()
            failing = [child.name for child in children if child.quick_deaths > MAX_DEATHS_AT_START]
            if failing or time.monotonic() > deadline:
                raise Unavailable(f"{', '.join(failing) or what} did not come up. Check its address and the log.")

    def _own_source_key(self) -> str:
        """Read the data folder's key for sources' credentials, which the first start makes."""
        if not (file := self.settings.data_dir / "source.key").exists():
            with (partial := file.with_suffix(".new")).open("w") as output:
                print(secrets.token_hex(32), file=output, flush=True)
                os.fsync(output.fileno())
            partial.rename(file)
        return file.read_text().strip()

    def _recover(self, dead: Child) -> None:
        port = self._ports.get(dead.name)
        if port is None or is_port_free(port):
            dead.restart()
            return
        print(f"Another program has taken port {port}; moving {dead.name} to another.", file=sys.stderr)
        affected = list(self._supervisor.children) if dead.name == "redis" else [dead.name, "gateway"]
        self._supervisor.stop(affected)
        self._choose_ports([dead.name])
        self._start(sorted(affected, key=lambda name: name != "redis"))  # the others are given its URL

    def _choose_ports(self, names: Sequence[str]) -> None:
        ports = free_ports(len(names), promised=[self._gateway_port, *self._ports.values()])
        self._ports |= zip(names, ports, strict=True)

    def _start(self, names: Sequence[str]) -> None:
        for name in names:
            self._supervisor.start(self._redis_child() if name == "redis" else self._part_child(name))

    def _redis_child(self) -> Child:
        command, self.settings.redis_url = prepare_redis(self.settings.data_dir / "redis", self._ports["redis"])
        return Child("redis", command, dict(os.environ), self._output)

    def _part_child(self, name: str) -> Child:
        command = [sys.executable, "-Pm", "meterlens_cli", "run", name]
        env = self._env | {"METERLENS_REDIS_URL": str(self.settings.redis_url)}
        if name == "gateway":
            command += ["--host", self._gateway_host, "--port", str(self._gateway_port)]
            urls = {part: f"http://{LOOPBACK}:{port}" for part, port in self._ports.items() if part != "redis"}
            env["METERLENS_SERVICE_URLS"] = json.dumps(urls)
        elif name != "worker":
            command += ["--port", str(self._ports[name])]
        return Child(name, command, env, self._output)

    def _redis_answers(self) -> bool:
        url = str(self.settings.redis_url)
        try:
            with Redis.from_url(url, socket_connect_timeout=PING_TIMEOUT_S, socket_timeout=PING_TIMEOUT_S) as redis:
                return bool(redis.ping())
        except RedisError:
            return False
        except ValueError as error:
            raise InvalidInput("METERLENS_REDIS_URL must start with redis:// or rediss://.") from error
