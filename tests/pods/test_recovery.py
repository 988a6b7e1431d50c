"""The network fails and the executor is replaced, while pods go on."""

import pytest

from scheduler.executors.interface import Fault, Unreachable
from scheduler.executors.kubernetes.api import Api, ApiError
from scheduler.executors.kubernetes.mirror import Mirror
from scheduler.executors.kubernetes.options import Options
from tests.support.parts import wait_for

SECRET = "made-up\nvalue"
COUNTER = f"""
    n=0
    until [ -e enough ]; do
        n=$((n + 1)); echo "same"; echo "same"; printf '%s\\r%s {SECRET}\\n' $n $n; sleep 0.02
    done
    head -c 40000 /dev/zero | tr '\\0' x; printf '\\n%s' $n
"""


def test_a_log_has_each_byte_once_across_cuts_and_restarts(driver, cluster):
    uid = driver.start(COUNTER, secret_values=(SECRET,))

    def grow():
        size = len(driver.log(uid))
        wait_for(lambda: driver.reports() and len(driver.log(uid)) > size + 500, "more output")

    for disturb in (cluster.network.cut, driver.restart, cluster.network.cut):
        grow()
        disturb()
    grow()
    driver.executor.close()
    driver.touch(uid, "enough")
    wait_for(lambda: cluster.pod(f"roost-{uid}")["status"]["phase"] == "Succeeded", "the pod to end")
    for _ in range(2):
        driver.restart()
        assert driver.exit(uid).status == 0
        last = int(driver.log(uid).split()[-1])
        counted = "".join(f"same\nsame\n{n}\r{n} ******\n" for n in range(1, last + 1))
        assert driver.log(uid).rstrip("\n") == f"{counted}{'x' * 40000}\n{last}"


def test_nothing_is_concluded_during_an_outage_and_nothing_is_missed(driver, cluster):
    finishing = driver.start("echo ready; until [ -e go ]; do sleep 0.1; done; exit 7")
    vanishing = driver.start("echo ready; sleep 600")
    for uid in (finishing, vanishing):
        driver.await_output(uid, "ready")
    with cluster.network.outage():
        wait_for(lambda: not driver.reports(), "the executor to notice")
        with pytest.raises(Unreachable):
            driver.executor.observe()
        late, cancelled = driver.start("echo late"), driver.start("echo never")
        driver.stop(cancelled)
        driver.touch(finishing, "go")
        cluster.api.delete(cluster.api.path("pods", f"roost-{vanishing}"))
        wait_for(lambda: not cluster.pod(f"roost-{vanishing}"), "the pod to go")

    assert (driver.exit(finishing).status, driver.exit(vanishing).fault) == (7, Fault.POD_DELETED)
    assert driver.log(vanishing).startswith("ready\n\n[roost] The end of this log may be missing")
    assert (driver.exit(late).status, driver.log(late)) == (0, "late\n")
    assert driver.exit(cancelled).fault and driver.reports()[cancelled].started_at is None


def test_a_launch_that_is_repeated_by_a_successor_runs_once(driver, cluster):
    launch = driver.launch("echo once")
    driver.executor.start(launch)
    first = wait_for(lambda: cluster.pod(f"roost-{launch.uid}"), "the pod")
    driver.restart()
    driver.executor.start(launch)
    assert (driver.exit(launch.uid).status, driver.log(launch.uid)) == (0, "once\n")
    assert driver.pod(launch.uid)["metadata"]["uid"] == first["metadata"]["uid"]


def test_a_watch_whose_version_has_expired_starts_over_and_reports_what_went(cluster):
    api, changes = Api(Options(cluster.kubeconfig)), []
    nodes = cluster.api.path("nodes", everywhere=True)
    mirror = Mirror(
        api,
        nodes,
        {"labelSelector": "trial"},
        lambda node: node["metadata"]["name"],
        lambda *c: changes.append(c),
    )
    try:
        cluster.patch_node("node1", {"metadata": {"labels": {"trial": "yes"}}})
        wait_for(lambda: ("node1", False) in changes, "the first node")
        with cluster.network.outage():
            wait_for(lambda: mirror._problem, "the watch to break")
            mirror._version = "1"  # older than the server remembers, as after a long outage
            cluster.patch_node("node1", {"metadata": {"labels": {"trial": None}}})
            cluster.patch_node("node2", {"metadata": {"labels": {"trial": "yes"}}})
        wait_for(lambda: ("node2", False) in changes and not mirror._problem, "the watch to recover")
        assert ("node1", True) in changes
        assert mirror.items() == ["node2"]
    finally:
        api.close()
        cluster.patch_node("node2", {"metadata": {"labels": {"trial": None}}})


def test_a_stream_gives_nothing_more_once_its_api_is_closed(cluster):
    api = Api(Options(cluster.kubeconfig))
    with pytest.raises(ApiError), api.stream("/api/v1/nodes", {"watch": "true"}, 5) as chunks:
        next(chunks)  # the first node; the second is on its way
        api.close()
        assert not next(chunks)
