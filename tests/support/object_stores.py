"""Real object stores on loopback: Azurite for Azure Blob, and rclone's own S3 server."""

import base64
import hmac
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import psutil

from tests.support.parts import Restartable, free_port, require, wait_for

_PARTS = Path(__file__).parents[2] / ".test-parts"
RCLONE = _PARTS / "bin/rclone"
AZURITE = _PARTS / "azurite/node_modules/.bin/azurite-blob"
PATH = f"{RCLONE.parent}:{os.environ['PATH']}"
_ENVIRONMENT = {"PATH": PATH, "AWS_EC2_METADATA_DISABLED": "true", "RCLONE_CONFIG": os.devnull}


def require_fuse():
    require(RCLONE.exists() and shutil.which("fusermount3"), "no rclone; run scripts/install-test-parts")
    require(os.access("/dev/fuse", os.R_OK | os.W_OK), "/dev/fuse cannot be opened")


def await_unmounting(folder):
    """Supervisors unmount after they have reported their task's end."""

    def is_quiet():
        supervisors = (
            each for each in psutil.process_iter(["name", "cmdline"]) if each.info["name"] == "roost-task"
        )
        is_supervised = any(str(folder) in " ".join(each.info["cmdline"] or ()) for each in supervisors)
        return not is_supervised and str(folder) not in Path("/proc/mounts").read_text()

    wait_for(is_quiet, "the mounts to go")


class _Store(Restartable):
    def __init__(self, folder):
        self.folder, self.port, self.log = folder, free_port(), folder / "log"

    def __enter__(self):
        with self.log.open("a") as log:
            self._process = subprocess.Popen(self._command(), env=_ENVIRONMENT, stdout=log, stderr=log)
        wait_for(self._listens, "the store to listen")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        assert self._process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Azurite(_Store):
    ACCOUNT = "roosttest"
    KEY = base64.b64encode(b"a key that is made up for these tests").decode()

    def __init__(self, folder):
        require(AZURITE.exists(), "no Azurite; run scripts/install-test-parts")
        super().__init__(folder)
        self.endpoint = f"http://127.0.0.1:{self.port}/{self.ACCOUNT}"

    def address(self, container):
        return {"accountName": self.ACCOUNT, "containerName": container, "endpoint": self.endpoint}

    def upload(self, folder, container):
        self._rclone("copy", folder, f":azureblob:{container}")

    def read(self, path):
        return self._rclone("cat", f":azureblob:{path}")

    def downloads(self, container):
        """The blobs that have been asked for, by its own log."""
        return re.findall(rf'"GET /{self.ACCOUNT}/{container}/([^?\s]+)', self.log.read_text())

    def sas_token(self):
        fields = {"sp": "rl", "ss": "b", "srt": "sco", "se": "2999-01-01T00:00:00Z", "sv": "2019-12-12"}
        signed = "{account}\n{sp}\n{ss}\n{srt}\n\n{se}\n\n\n{sv}\n".format(account=self.ACCOUNT, **fields)
        signature = hmac.digest(base64.b64decode(self.KEY), signed.encode(), "sha256")
        return urlencode({**fields, "sig": base64.b64encode(signature)})

    def _command(self):
        return [
            *("env", f"AZURITE_ACCOUNTS={self.ACCOUNT}:{self.KEY}", AZURITE, "--location", self.folder),
            *("--blobHost", "127.0.0.1", "--blobPort", str(self.port)),
            *("--disableTelemetry", "--skipApiVersionCheck"),
        ]

    def _rclone(self, *arguments):
        login = {"account": self.ACCOUNT, "key": self.KEY, "endpoint": self.endpoint}
        flags = [f"--azureblob-{name}={value}" for name, value in login.items()]
        return subprocess.check_output([RCLONE, *arguments, *flags], env=_ENVIRONMENT)


class S3Server(_Store):
    """Each folder in `root` is a bucket."""

    CREDENTIALS = {"accessKeyId": "made-up-id", "secretAccessKey": "made-up-secret-for-tests"}

    def __init__(self, folder):
        super().__init__(folder)
        (root := folder / "buckets").mkdir()
        self.root = root

    def address(self, bucket):
        return {"bucketName": bucket, "endpoint": f"http://127.0.0.1:{self.port}", "region": "us-east-1"}

    def _command(self):
        login = f"--auth-key={','.join(self.CREDENTIALS.values())}"
        return [
            RCLONE,
            "serve",
            "s3",
            self.root,
            f"--addr=127.0.0.1:{self.port}",
            login,
            "--dir-cache-time=10ms",  # at 0, its timer for clearing the cache takes a whole core
        ]
