"""A real Roost in processes of its own, used through its public surface."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support.migrated import copy_migrated_database
from tests.support.parts import PATIENCE, free_port, wait_for

CLUSTER_FILE = Path(__file__).with_name("cluster.yaml")
PASSWORD = "correct horse"
_QUICK_PASSWORDS = {"PYTHONPATH": str(Path(__file__).with_name("quick_passwords"))}
_PLAIN_HTTP = {"trust_env": False, "verify": False}  # loading the root certificates costs more than a request


def roost_command(*arguments):
    return [Path(sys.executable).with_name("roost"), *map(str, arguments)]


def run_roost(*arguments, **environment):
    """To its end, with no variables but these and PATH."""
    environment = {"PATH": os.environ["PATH"], **environment}
    return subprocess.run(
        roost_command(*arguments), env=environment, capture_output=True, text=True, timeout=2 * PATIENCE
    )


def data_with_tables(folder):
    folder.mkdir(0o700, exist_ok=True)
    copy_migrated_database(folder / "roost.sqlite3")
    return folder


class Server:
    def __init__(
        self, folder, arguments=("--demo", "--cluster", CLUSTER_FILE), environment=None, *, is_bare=False
    ):
        """With `is_bare` it makes its own folder and tables, as at a real first start."""
        self._is_bare = is_bare
        self.data = folder / "data"
        self.output = folder / "server.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.arguments = [*arguments, "--port", self.port, "--data", self.data]
        inherited = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
        self.environment = {**inherited, **_QUICK_PASSWORDS, "ROOST_ADMIN_PASSWORD": PASSWORD}
        self.environment |= environment or {}
        self._clients = {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        for client in self._clients.values():
            client.close()

    def start(self):
        if not (self._is_bare or self.data.exists() or "DATABASE_URL" in self.environment):
            data_with_tables(self.data)
        command = roost_command("up", *self.arguments)
        with self.output.open("a") as output:
            self.process = subprocess.Popen(
                command, env=self.environment, stdout=output, stderr=output, start_new_session=True
            )
        try:
            wait_for(self._is_healthy, "the server to be healthy")
        except BaseException:
            self.process.kill()
            raise

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def api(self, username="admin"):
        """An HTTP client under /api/v2, signed in as the user."""
        if username not in self._clients:
            client = httpx.Client(base_url=f"{self.url}/api/v2", timeout=60, **_PLAIN_HTTP)
            reply = client.post("/authn/basic/login", data={"username": username, "password": PASSWORD})
            client.headers["Authorization"] = f"Bearer {reply.raise_for_status().json()['token']}"
            self._clients[username] = client
        return self._clients[username]

    def add_user(self, username, vcs=("default",)):
        user = {"username": username, "password": PASSWORD, "virtualCluster": list(vcs)}
        self.api().post("/users", json=user).raise_for_status()

    def submit(self, text, username="admin"):
        reply = self.api(username).post("/jobs", content=text, headers={"Content-Type": "text/yaml"})
        assert reply.status_code == 202, reply.text

    def job(self, name, username="admin"):
        return self.api().get(f"/jobs/{username}~{name}").raise_for_status().json()

    def wait_for_state(self, name, state, username="admin"):
        wait_for(lambda: self.job(name, username)["jobStatus"]["state"] == state, f"{name} to be {state}")
        return self.job(name, username)

    def stop_job(self, name, username="admin"):
        self.api().put(f"/jobs/{username}~{name}/executionType", json={"value": "STOP"}).raise_for_status()

    def sign_in(self, page, username="admin", password=PASSWORD):
        page.goto(self.url)
        page.fill("[name=username]", username)
        page.fill("[name=password]", password)
        page.press("[name=password]", "Enter")
        page.wait_for_url(f"{self.url}/")

    def _is_healthy(self):
        assert self.process.poll() is None, self.output.read_text()
        try:
            return httpx.get(f"{self.url}/healthz", **_PLAIN_HTTP).status_code == 200
        except httpx.TransportError:
            return False
