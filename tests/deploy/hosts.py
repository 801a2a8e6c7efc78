"""Several hosts on one machine: network namespaces on a bridge, with Debian's PostgreSQL and Redis. It needs root."""

import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import httpx

SUBNET = "10.77.0"


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wait_until(holds, what, within_s=180):
    deadline = time.monotonic() + within_s
    while not (found := holds()):
        assert time.monotonic() < deadline, f"Waited {within_s} s in vain for {what}."
        time.sleep(0.25)
    return found


def is_up(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


def isolate():
    """Starts this program again, cut off from the machine's network. All that it then starts ends with it."""
    if os.getpid() != 1:
        apart = ["--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        os.execvp("unshare", ["unshare", *apart, sys.executable, *sys.orig_argv[1:]])
    run("mount", "--mkdir", "-t", "tmpfs", "tmpfs", "/run/netns")
    bridge = ["link add bridge0 type bridge", f"address add {SUBNET}.1/24 dev bridge0", "link set bridge0 up"]
    run("ip", "-batch", "-", input="\n".join(["link set lo up", *bridge]))


@dataclass
class Host:
    name: str
    number: int  # from 2

    def __post_init__(self):
        self.address, self.enter = f"{SUBNET}.{self.number}", ["ip", "netns", "exec", self.name]
        port = f"port{self.number}"
        run("ip", "netns", "add", self.name)
        run("ip", "link", "add", port, "type", "veth", "peer", "name", "eth0", "netns", self.name)
        run("ip", "link", "set", port, "master", "bridge0", "up")
        inside = ["link set lo up", f"address add {self.address}/24 dev eth0", "link set eth0 up"]
        run("ip", "-netns", self.name, "-batch", "-", input="\n".join(inside))

    def start(self, command, log, **options):
        with log.open("ab") as output:
            command = [*self.enter, *map(str, command)]
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)

    def pids(self):
        return list(map(int, run("ip", "netns", "pids", self.name).split()))

    def listens(self, port):
        with socket.socket() as probe:
            return probe.connect_ex((self.address, port)) == 0


def start_postgres(host, folder, password, options):
    """With the user and the database `meterlens`, as the compose file's image makes them."""
    programs, data = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1], folder / "postgres"
    as_owner = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
    folder.chmod(0o711)
    data.mkdir()
    shutil.chown(data, "postgres")
    (secret := folder / "postgres-password").write_text(password)
    secret.chmod(0o644)
    access = ["--username=meterlens", f"--pwfile={secret}", "--auth=scram-sha-256"]
    run(*as_owner, programs / "initdb", "--no-sync", "--encoding=UTF8", "--locale=C.UTF-8", *access, data, cwd=data)
    (data / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
    server = [programs / "postgres", "-D", data, "-h", "0.0.0.0", "-k", "", *options]
    host.start([*as_owner, *server], folder / "postgres.log", cwd=data)
    ready = [programs / "pg_isready", "--quiet", "--host", host.address]
    wait_until(lambda: subprocess.call(ready) == 0, "PostgreSQL")
    create = [programs / "createdb", "--host", host.address, "--username=meterlens", "meterlens"]
    run(*create, env=os.environ | {"PGPASSWORD": password})


def start_redis(host, folder, command):
    (data := folder / "redis").mkdir()
    host.start(command, folder / "redis.log", cwd=data)
    wait_until(lambda: host.listens(6379), "Redis")
