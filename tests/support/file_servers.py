"""OpenSSH, SeaweedFS and a web server of the tests' own, on loopback. Each gives a source's definition."""

import getpass
import json
import os
import shutil
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

from tests.support.servers import reserved_port, skip_outside_ci, wait_for_port

PASSPHRASE = "the-passphrase-of-the-key"
S3_KEYS = {"access_key_id": "the-access-key", "secret_access_key": "the-secret-of-the-bucket"}


def _program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or skip_outside_ci(f"{name} is not installed")


@contextmanager
def _running(command, port, folder):
    with (folder / "log").open("ab") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
        try:
            wait_for_port(port, process)
            yield process
        finally:
            process.kill()


class SftpServer:
    """It lets this user in with a key, and writes each attempt to `log`."""

    def __init__(self, folder, port):
        self.folder, self.port, self.log = folder, port, folder / "log"
        for name, passphrase in (("host", ""), ("user", PASSPHRASE)):
            command = [_program("ssh-keygen"), "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", folder / name]
            subprocess.run(command, check=True)
        self.host_key = subprocess.check_output(["ssh-keygen", "-lf", folder / "host.pub"], text=True).split()[1]
        self.credentials = {"user": getpass.getuser(), "private_key": (folder / "user").read_text()}
        self.credentials["password"] = PASSPHRASE

    def running(self, command="internal-sftp"):
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # its service would make this
        (config := self.folder / "config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {self.folder}/host\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {self.folder}/user.pub\nAuthenticationMethods publickey\nLogLevel VERBOSE\n"
            f"Subsystem sftp internal-sftp\nForceCommand {command}\n"
        )
        return _running([_program("sshd"), "-D", "-e", "-f", config], self.port, self.folder)

    def source(self, folder, **changes):
        place = {"type": "sftp", "host": "127.0.0.1", "port": self.port, "host_keys": [self.host_key]}
        return {"place": place | {"folder": str(folder)} | changes, "credentials": self.credentials}


class S3Server:
    def __init__(self, url, client, over_sftp):
        self.url, self.client, self.over_sftp = url, client, over_sftp

    def put(self, key, content):
        self.client.put_object(Bucket="files", Key=key, Body=content)

    def source(self, folder, **changes):
        place = {"type": "s3", "server": self.url, "bucket": "files", "folder": folder}
        return {"place": place | changes, "credentials": S3_KEYS}


@contextmanager
def s3_server(folder):
    """Yield a server that checks signatures, with the bucket `files`. It also serves that over SFTP."""
    keys = {"accessKey": S3_KEYS["access_key_id"], "secretKey": S3_KEYS["secret_access_key"]}
    identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [_program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-master.peers=none", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=1MiB", "-filer.localSocket=filer.sock"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"]
    user = {"Username": "reader", "Password": PASSPHRASE, "HomeDir": "/buckets/files", "Permissions": {"/": ["*"]}}
    (folder / "users.json").write_text(json.dumps([user]))
    command += ["-sftp", "-sftp.userStoreFile=users.json", "-sftp.sshPrivateKey=host", "-sftp.localSocket=sftp.sock"]
    with ExitStack() as stack:
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        ports = {name: stack.enter_context(reserved_port()) for name in [*names, "sftp.port"]}
        command += [f"-{name}={port}" for name, port in ports.items()]
        over_sftp = SftpServer(folder, ports["sftp.port"])
        over_sftp.credentials = {"user": "reader", "password": PASSPHRASE}
        process = stack.enter_context(_running(command, ports["s3.port"], folder))
        wait_for_port(over_sftp.port, process)
        url = f"http://127.0.0.1:{ports['s3.port']}"
        config = Config(proxies={}, retries={"total_max_attempts": 1})
        keys = {f"aws_{name}": value for name, value in S3_KEYS.items()}
        client = Session().create_client("s3", "us-east-1", endpoint_url=url, config=config, **keys)
        server = S3Server(url, stack.enter_context(closing(client)), over_sftp)
        for attempts_left in range(300, -1, -1):  # it listens before it can store
            with suppress(*((BotoCoreError, ClientError) if attempts_left else ())):
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket="files")
                server.put("ready", "yes")
                break
            time.sleep(0.2)
        yield server


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        if self.server.reply:
            self.wfile.write(self.server.reply)
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    """Serves a folder or, while `reply` is set, those very bytes."""

    def __init__(self, folder, host="127.0.0.1", port=0, tls=None):
        super().__init__((host, port), partial(_Handler, directory=folder))
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://{host}:{self.server_port}"
        self.requests = []
        self.reply = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def source(self, path, **credentials):
        return {"place": {"type": "url", "server": self.url}, "credentials": {"path": path, **credentials}}
