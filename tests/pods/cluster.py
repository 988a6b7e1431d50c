"""The real Kubernetes of scripts/test-cluster, with the rights of deploy/kubernetes/rbac.yaml for Roost."""

import ctypes
import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from scheduler.executors.kubernetes.api import Api
from scheduler.executors.kubernetes.options import Options
from tests.support.images import Registry
from tests.support.parts import require, wait_for
from tests.support.relay import Relay

ROOT = Path(__file__).parents[2]
IMAGE = "localhost/busybox:test"
NAMESPACE = "roost-tasks"
NODES = ("node1", "node2")
GPU_LABELS = {
    "nvidia.com/gpu.product": "Tesla-T4",
    "nvidia.com/gpu.memory": "16384",
    "nvidia.com/gpu.count": "2",
}


class Cluster:
    """`api` has an admin's rights. Roost gets `kubeconfig`, and its connections go through `network`.

    `registry` is the host that serves the images of tests/support/images.py to the nodes.
    """

    def __init__(self, folder):
        path = f"{ROOT}/.test-parts/bin:{os.environ['PATH']}"
        require(os.geteuid() == 0, "the test cluster needs root")
        require(Path("/sys/fs/cgroup/memory").is_dir(), "the test cluster needs cgroup v1")
        for program in ("kubelet", "containerd"):
            require(shutil.which(program, path=path), f"no {program}; run scripts/install-test-parts")
        self._folder, self._state = folder, folder / "state"

    def __enter__(self):
        self._script("start")
        with ExitStack() as stack:
            stack.callback(self._script, "stop")
            self._set_up(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def kubectl(self, *arguments, stdin=None):
        return self._script("exec", "kubectl", *arguments, stdin=stdin)

    def kubeconfig_for(self, account, namespace):
        token = self.kubectl("create", "token", account, "-n", namespace, "--duration", "2h").strip()
        return self._write_kubeconfig(account, token, self.network)

    def socket(self):
        """A socket in the cluster's own network."""
        return self._inside.submit(socket.socket).result()

    def pods(self, **labels):
        selector = ",".join(f"roost/{key}={value}" for key, value in labels.items())
        return self.api.call("GET", self.api.path("pods"), labelSelector=selector)["items"]

    def pod(self, name):
        return self.api.find(self.api.path("pods", name))

    def patch_node(self, name, patch, part=""):
        self.api.call("PATCH", f"/api/v1/nodes/{name}{part}", patch)

    def add_pod(self, name, node, labels=None, **requests):
        container = {"name": "main", "image": IMAGE, "resources": {"requests": requests}}
        spec = {"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 1}
        self.api.call(
            "POST", self.api.path("pods"), {"metadata": {"name": name, "labels": labels}, "spec": spec}
        )

    def add_claim(self, name, folder):
        """A volume that both nodes share, as they are on one machine."""
        size = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        volume = {**size, "capacity": {"storage": "1Gi"}, "hostPath": {"path": str(folder)}}
        claim = {**size, "resources": {"requests": {"storage": "1Gi"}}, "volumeName": name}
        claims = self.api.path("persistentvolumeclaims")
        self.api.call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": volume})
        self.api.call("POST", claims, {"metadata": {"name": name}, "spec": claim})
        wait_for(lambda: self.api.find(f"{claims}/{name}")["status"]["phase"] == "Bound", "the claim to bind")

    def kubelet(self, node):
        return next(each for each in self._processes("kubelet") if node in each.cmdline())

    def clear_pods(self):
        self.api.delete(self.api.path("pods"), gracePeriodSeconds=1)
        wait_for(lambda: not self.pods(), "the pods to go")

    @contextmanager
    def silence(self, node):
        """Freeze its kubelet, and mark it as the node controller would in time. Its pods run on."""
        kubelet = self.kubelet(node)
        kubelet.suspend()
        try:
            ready = {"type": "Ready", "status": "Unknown", "message": "Kubelet stopped posting node status."}

            def stays_marked():  # a status that was on its way may still overwrite the first mark
                status = self.api.call("GET", f"/api/v1/nodes/{node}")["status"]
                self.patch_node(node, {"status": {"conditions": [ready]}}, "/status")
                return any(each["status"] == "Unknown" for each in status["conditions"])

            wait_for(stays_marked, "the node to be marked")
            yield
        finally:
            kubelet.resume()

    def runs(self, marker):
        """Whether a process with this argument runs on any node."""
        for process in self._processes("sleep"):
            with suppress(psutil.Error):
                if marker in process.cmdline():
                    return True
        return False

    def _processes(self, name):
        for process in psutil.Process(self._pid).children(recursive=True):
            with suppress(psutil.Error):
                if process.name() == name:
                    yield process

    def _set_up(self, stack):
        self._pid = int((self._state / "pid").read_text().split()[0])
        self._inside = ThreadPoolExecutor(1, initializer=self._enter_network)
        self.network, admin_network = (stack.enter_context(closing(Relay(self._dial))) for _ in range(2))
        admin = self._write_kubeconfig("admin", (self._state / "token").read_text(), admin_network)
        self.api = stack.enter_context(closing(Api(Options(admin))))
        listener = self.socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        self.registry = stack.enter_context(Registry(listener)).host
        self.kubectl("apply", "-f", ROOT / "deploy/kubernetes/rbac.yaml")
        self.kubeconfig = self.kubeconfig_for("roost", "roost")
        runtime_class = {"metadata": {"name": "nvidia"}, "handler": "nvidia"}
        self.api.call("POST", self.api.path("runtimeclasses", everywhere=True), runtime_class)
        for node in NODES:
            self.patch_node(node, {"metadata": {"labels": GPU_LABELS}})
        wait_for(lambda: self.api.find(self.api.path("serviceaccounts", "default")), "the service account")

    def _enter_network(self):
        with open(f"/proc/{self._pid}/ns/net") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0

    def _dial(self):
        connection = self.socket()
        connection.connect(("127.0.0.1", 6443))
        return connection

    def _write_kubeconfig(self, name, token, relay):
        server = {
            "server": f"https://127.0.0.1:{relay.port}",
            "certificate-authority": f"{self._state}/pki/ca.crt",
        }
        config = {
            "current-context": name,
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [
                {"name": name, "context": {"cluster": "test", "user": name, "namespace": NAMESPACE}}
            ],
        }
        (path := self._folder / f"{name}.kubeconfig").write_text(json.dumps(config))
        return path

    def _script(self, action, *arguments, stdin=None):
        command = [ROOT / "scripts/test-cluster", action, self._state, *arguments]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=240)
        assert result.returncode == 0 and "Warning" not in result.stderr, result.stderr
        return result.stdout
