"""Runs docker-compose.yml without a Docker engine: each service on a host of its own, under buildah."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.deploy.hosts import Host, run, start_postgres, start_redis

ROOT = Path(__file__).parents[2]
STORES = ("postgres", "redis")


def resolve(folder, *more_files):
    """What Compose makes of the file, with the .env of this folder."""
    files = [f"--file={path}" for path in (ROOT / "docker-compose.yml", *more_files)]
    command = [shutil.which("docker-compose"), f"--project-directory={folder}", *files, "config", "--format=json"]
    return subprocess.run(command, env={"HOME": str(folder)}, capture_output=True, text=True)


class Compose:
    def __init__(self, folder):
        self.folder, self.services = folder, json.loads(resolve(folder).stdout)["services"]
        self.hosts = {name: Host(name, number) for number, name in enumerate([*self.services, "prometheus"], 2)}
        self.parts = [name for name in self.services if name not in (*STORES, "migrate")]
        self.processes = {}
        names = "".join(f"{host.address} {name}\n" for name, host in self.hosts.items())
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        (folder / "hosts").chmod(0o644)
        run("mount", "--bind", folder / "hosts", "/etc/hosts")  # in this program's own mount namespace

    def up(self):
        postgres, redis = (self.services[name] for name in STORES)
        password = postgres["environment"]["POSTGRES_PASSWORD"]
        start_postgres(self.hosts["postgres"], self.folder, password, postgres["command"][1:])
        start_redis(self.hosts["redis"], self.folder, redis["command"])
        self.execute("migrate", *self._command("migrate"))
        for name in self.parts:
            self.processes[name] = self.hosts[name].start(self._inside(name, self._command(name)), self.log(name))

    def all_run(self):
        ended = [name for name, process in self.processes.items() if process.poll() is not None]
        assert not ended, f"These containers have ended: {ended}"
        return True

    def log(self, name):
        return self.folder / f"{name}.log"

    def execute(self, name, *command):
        """As `docker compose exec`. The stores are Debian's, so their commands are this machine's."""
        if name in STORES:
            return run(*self.hosts[name].enter, *command, env=os.environ | self.services[name]["environment"])
        return run(*self.hosts[name].enter, *self._inside(name, command), errors="replace")

    def signal(self, name, number):
        """Signals the container's first process, as `docker kill` does."""
        ours = [pid for pid in self.hosts[name].pids() if Path(f"/proc/{pid}/comm").read_text() == "meterlens\n"]
        os.kill(min(ours), number)

    def _command(self, name):
        image = json.loads(run("buildah", "inspect", "--type=image", self.services[name]["image"]))
        return [*image["Docker"]["config"]["Entrypoint"], *self.services[name]["command"]]

    def _inside(self, name, command):
        """Each command gets its own copy of the image. A second mount of one copy would leave the first unwritable."""
        container = run("buildah", "from", "--pull-never", self.services[name]["image"]).strip()
        settings = [f"--env={key}={value}" for key, value in self.services[name]["environment"].items()]
        options = ["--no-hosts", f"--volume={self.folder}/hosts:/etc/hosts:ro", f"--hostname={name}", "--cap-drop=all"]
        return ["buildah", "run", *options, *settings, container, "--", *command]
