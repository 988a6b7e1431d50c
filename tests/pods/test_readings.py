"""A real pod's GPU use, from a stand-in for the DCGM exporter through a real Prometheus to Roost."""

import re

from tests.pods.cluster import IMAGE, NODES
from tests.support.job_files import job_file
from tests.support.parts import wait_for
from tests.support.prometheus import prometheus
from tests.support.server import Server
from tests.support.web_server import WebServer

GPUS = [(node, gpu) for node in NODES for gpu in (0, 1)]


def exporter_page():
    """Each GPU reads differently."""
    lines = (f'DCGM_FI_DEV_GPU_UTIL{{gpu="{gpu}",Hostname="{node}"}}' for node, gpu in GPUS)
    return "".join(f"{line} {50 + position}\n" for position, line in enumerate(lines))


def test_a_task_gets_the_reading_of_its_own_gpu(cluster, tmp_path):
    cluster.clear_pods()
    role = {"resourcePerInstance": {"gpu": 1, "cpu": 1, "memoryMB": 128}}
    with (
        WebServer(exporter_page) as exporter,
        prometheus(
            tmp_path, [{"job_name": "dcgm", "static_configs": [{"targets": [exporter.address]}]}]
        ) as url,
        Server(
            tmp_path,
            ("--kubeconfig", cluster.kubeconfig),
            {"ROOST_PROMETHEUS_URL": url, "ROOST_READING_SECONDS": "1"},
        ) as roost,
    ):
        roost.submit(job_file("train", "sleep 600", role=role).replace("python:3.12", IMAGE))
        (task,) = roost.wait_for_state("train", "RUNNING")["taskRoles"]["main"]["taskStatuses"]

        def series():
            return re.findall(
                r"^task_gpu_percent\{.*\} (.*)", roost.api().get(f"{roost.url}/metrics").text, re.M
            )

        (percent,) = wait_for(series, "a reading")
        assert float(percent) == 50 + GPUS.index((task["containerNodeName"], *task["gpus"]))
        roost.stop_job("train")
        roost.wait_for_state("train", "STOPPED")
