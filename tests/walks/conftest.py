"""Each walk gets a new Roost of each kind: the sample demo, and PostgreSQL, Redis and Kubernetes."""

from collections import defaultdict
from contextlib import ExitStack

import pytest

from tests.pods.cluster import GPU_LABELS, NODES
from tests.support.backends import RedisServer
from tests.support.mail import MailServer
from tests.support.migrated import migrated_postgres
from tests.support.prometheus import prometheus
from tests.support.server import Server
from tests.support.web_server import WebServer
from tests.walks.site import Site

CLAIM = "shared"


@pytest.fixture(scope="session")
def cluster(kubernetes, tmp_path_factory):
    """Its nodes share the claim CLAIM."""
    kubernetes.clear_pods()
    kubernetes.add_claim(CLAIM, tmp_path_factory.mktemp("claim"))
    return kubernetes


@pytest.fixture(scope="module")
def node_labels():
    """What Roost finds on each node of Kubernetes. A walk may override it."""
    return {node: {**GPU_LABELS, "roost/sku": None} for node in NODES}


@pytest.fixture(scope="module")
def own_settings():
    """For the server's environment. A walk may override it."""
    return {}


@pytest.fixture(scope="module", params=["demo", "kubernetes"])
def site(request, chromium, own_settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with ExitStack() as stack:
        mail = stack.enter_context(MailServer())
        if request.param == "demo":
            server, extras = Server(folder, ["--demo"]), {}
        else:
            server, extras = _on_kubernetes(request, stack, folder)
        server.environment |= {
            "ROOST_SMTP_URL": f"smtp://127.0.0.1:{mail.port}",
            "ROOST_PUBLIC_URL": server.url,
            "ROOST_READING_SECONDS": "1",
            **own_settings,
        }
        site = Site(stack.enter_context(server), mail, chromium, folder, **extras)
        stack.callback(site.close)
        yield site
    assert "Traceback" not in server.output.read_text()


def _on_kubernetes(request, stack, folder):
    cluster = request.getfixturevalue("cluster")
    stack.callback(cluster.clear_pods)
    labels = request.getfixturevalue("node_labels")
    for node in NODES:
        cluster.patch_node(node, {"metadata": {"labels": labels[node]}})
    gpu_percent = defaultdict(int)

    def exporter_page():
        return "".join(
            f'DCGM_FI_DEV_GPU_UTIL{{gpu="{gpu}",Hostname="{node}"}} {gpu_percent[node, gpu]}\n'
            for node in NODES
            for gpu in range(int(labels[node]["nvidia.com/gpu.count"]))
        )

    exporter = stack.enter_context(WebServer(exporter_page))
    scrape = {"job_name": "dcgm", "static_configs": [{"targets": [exporter.address]}]}
    environment = {
        "DATABASE_URL": stack.enter_context(migrated_postgres()),
        "REDIS_URL": stack.enter_context(RedisServer()).url,
        "ROOST_PROMETHEUS_URL": stack.enter_context(prometheus(folder, [scrape])),
        "ROOST_NODE_LOST_AFTER": "3s",
    }
    server = Server(folder, ["--kubeconfig", cluster.kubeconfig], environment)
    return server, {"image": f"{cluster.registry}/openssh:1", "cluster": cluster, "gpu_percent": gpu_percent}
