import os
import sys
from types import SimpleNamespace

import pynvml
import pytest

from scheduler.monitoring.local import NvmlReader
from scheduler.monitoring.prometheus import PrometheusReader
from scheduler.monitoring.readings import GpuReading, Watched
from tests.support.parts import free_port, wait_for
from tests.support.prometheus import prometheus
from tests.support.web_server import WebServer

MIB = 2**20
PINNED, PLUGGED, SLICED = "a" * 32, "b" * 32, "c" * 32


@pytest.fixture
def nvml(monkeypatch):
    """GPU 0 is in use by this process and its parent, 1 is in MIG mode, and 2 has fallen off the bus."""

    def fail(code):
        raise pynvml.NVMLError(code)

    users = [
        SimpleNamespace(pid=pid, usedGpuMemory=mib * MIB)
        for pid, mib in [(os.getpid(), 10), (os.getppid(), 30)]
    ]
    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByIndex": lambda index: (
            index if index < 2 else fail(pynvml.NVML_ERROR_GPU_IS_LOST)
        ),
        "nvmlDeviceGetUtilizationRates": lambda gpu: (
            fail(pynvml.NVML_ERROR_NOT_SUPPORTED) if gpu else SimpleNamespace(gpu=87)
        ),
        "nvmlDeviceGetMemoryInfo": lambda gpu: SimpleNamespace(used=40 * MIB, total=80 * MIB),
        "nvmlDeviceGetPowerUsage": lambda gpu: 250_000,
        "nvmlDeviceGetEnforcedPowerLimit": lambda gpu: 700_000,
        "nvmlDeviceGetTemperature": lambda gpu, sensor: 61,
        "nvmlDeviceGetTotalEccErrors": lambda gpu, kind, counter: 0,
        "nvmlDeviceGetComputeRunningProcesses": lambda gpu: users,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)


def nvml_reader():
    return NvmlReader(lambda uids: {PINNED: [os.getpid()]}, lambda: [("box", gpu) for gpu in range(3)])


def test_nvml_gives_what_it_knows_and_leaves_the_rest_unknown(nvml):
    reader, tasks = nvml_reader(), [Watched(PINNED, "box", (0,))]
    assert reader.read(tasks).tasks[PINNED].cpu_percent is None
    sweep = reader.read(tasks)
    assert sweep.gpus == [
        GpuReading("box", 0, PINNED, 87, 40, 80, 250, 700, 61, 0, stray_mib=30),
        GpuReading("box", 1, None, None, 40, 80, 250, 700, 61, 0, stray_mib=40),
    ]
    assert "GPU 2 does not answer" in sweep.problem
    assert sweep.tasks[PINNED].cpu_percent >= 0 and sweep.tasks[PINNED].memory_mib > 1


def test_without_a_driver_processes_are_still_read(monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    sweep = nvml_reader().read([Watched(PINNED, "box", (0,))])
    assert (sweep.gpus, list(sweep.tasks)) == ([], [PINNED]) and "NVML is not available" in sweep.problem


def exporter_page():
    """In the words of the DCGM exporter and cAdvisor."""
    exporter_page.cpu_seconds += 1
    return f"""\
DCGM_FI_DEV_GPU_UTIL{{gpu="0",UUID="GPU-0",Hostname="pinned"}} 93
DCGM_FI_DEV_FB_USED{{gpu="0",UUID="GPU-0",Hostname="pinned"}} 1000
DCGM_FI_DEV_FB_FREE{{gpu="0",UUID="GPU-0",Hostname="pinned"}} 3000
DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{{gpu="0",UUID="GPU-0",Hostname="pinned"}} 9223372036854775794
DCGM_FI_DEV_FB_USED{{gpu="1",UUID="GPU-1",Hostname="pinned"}} 30000
DCGM_FI_DEV_FB_USED{{gpu="2",UUID="GPU-2",Hostname="pinned",GPU_I_ID="3"}} 500
DCGM_FI_DEV_GPU_UTIL{{gpu="0",UUID="GPU-3",Hostname="plugged"}} 0
DCGM_FI_DEV_GPU_UTIL{{gpu="5",UUID="GPU-4",Hostname="plugged",pod="roost-{PLUGGED}"}} 71
DCGM_FI_DEV_GPU_UTIL{{gpu="0",UUID="GPU-5",Hostname="not-ours"}} 50
container_cpu_usage_seconds_total{{pod="roost-{PINNED}",container="task"}} {exporter_page.cpu_seconds}
container_memory_working_set_bytes{{pod="roost-{PINNED}",container="task"}} {512 * MIB}
container_memory_working_set_bytes{{pod="roost-{PINNED}",container=""}} {600 * MIB}
"""


def test_a_real_prometheus_is_read_by_index_or_by_pod_as_each_node_needs(tmp_path):
    exporter_page.cpu_seconds = 0
    tasks = [
        Watched(PINNED, "pinned", (0,)),
        Watched(SLICED, "pinned", (2,)),
        Watched(PLUGGED, "plugged", (0,)),
    ]
    with WebServer(exporter_page) as exporter:
        # As under the Prometheus Operator, the target has a pod label of its own.
        dcgm = {"targets": [exporter.address], "labels": {"pod": "dcgm-exporter-x"}}
        scrapes = [
            {"job_name": "dcgm", "static_configs": [dcgm], "metric_relabel_configs": [_keep("DCGM.*")]},
            {
                "job_name": "cadvisor",
                "static_configs": [{"targets": [exporter.address]}],
                "metric_relabel_configs": [_keep("container.*")],
            },
        ]
        with prometheus(tmp_path, scrapes) as url:
            reader = PrometheusReader(url, lambda: {"pinned": True, "plugged": False})
            wait_for(
                lambda: (s := reader.read(tasks)).gpus and s.tasks and s.tasks[PINNED].cpu_percent,
                "two scrapes",
            )
            sweep = reader.read(tasks)
            assert "none has a node's name" in PrometheusReader(url, dict).read(tasks).problem
        assert "not Prometheus's" in PrometheusReader(exporter.url, dict).read(tasks).problem

    assert sorted(sweep.gpus, key=lambda each: (each.node, each.gpu)) == [
        GpuReading("pinned", 0, PINNED, 93, 1000, 4000),
        GpuReading("pinned", 1, None, None, 30_000, stray_mib=30_000),
        GpuReading("plugged", 0, None, 0),
        GpuReading("plugged", 5, PLUGGED, 71),
    ]
    assert (list(sweep.tasks), sweep.tasks[PINNED].memory_mib, sweep.problem) == ([PINNED], 512, "")


def _keep(pattern):
    return {"source_labels": ["__name__"], "regex": pattern, "action": "keep"}


def test_a_failing_prometheus_is_named_without_its_password():
    with WebServer() as server:
        server.status = 401
        urls = [f"http://user:hunter2@{address}" for address in (server.address, f"127.0.0.1:{free_port()}")]
        refused, down = (PrometheusReader(url, dict).read([]).problem for url in urls)
    assert "status 401" in refused and "cannot be reached" in down and "hunter2" not in refused + down
