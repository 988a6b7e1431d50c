"""Roost on PostgreSQL and Redis, with only the rights of its manifests, from the browser to real pods."""

import pytest
import yaml
from playwright.sync_api import expect

from tests.plugins.bench import make_key, plugin, public, require_sshd, roost_ssh, with_plugins
from tests.pods.cluster import IMAGE, NODES
from tests.support.backends import RedisServer
from tests.support.job_files import job_file
from tests.support.migrated import migrated_postgres
from tests.support.parts import free_port, wait_for
from tests.support.server import Server, data_with_tables, run_roost

# Each worker greets the server at the address and port that it was told, and the server counts them.
GANG = f"""
protocolVersion: 2
name: gang
type: job
prerequisites: [{{type: dockerimage, name: image, uri: "{IMAGE}"}}]
secrets: {{token: made-up-token}}
taskRoles:
  ps:
    dockerImage: image
    resourcePerInstance: {{gpu: 1, cpu: 1, memoryMB: 128}}
    commands:
      - echo "serving <% $secrets.token %> for $PAI_HOST_IP_worker_0 $PAI_HOST_IP_worker_1"
      - nc -ll -p $MASTER_PORT -e sh -c 'cat >> greetings' &
      - until [ "$(sort -u greetings 2>/dev/null | wc -l)" = 2 ]; do sleep 0.1; done
      - until [ -e finish ]; do sleep 0.1; done
      - sort -u greetings
  worker:
    instances: 2
    dockerImage: image
    resourcePerInstance: {{gpu: 1, cpu: 1, memoryMB: 128}}
    commands:
      - while sleep 0.5; do
      - echo "from $PAI_CURRENT_CONTAINER_IP" | nc -w 1 $MASTER_ADDR $MASTER_PORT || true
      - done
"""


@pytest.fixture(scope="module")
def roost(cluster, tmp_path_factory):
    cluster.clear_pods()
    with migrated_postgres() as database, RedisServer() as broker:
        environment = {
            "DATABASE_URL": database,
            "REDIS_URL": broker.url,
            "ROOST_NODE_LOST_AFTER": "3s",
            "ROOST_PLACEHOLDER_IMAGE": IMAGE,
        }
        with Server(
            tmp_path_factory.mktemp("roost"), ("--kubeconfig", cluster.kubeconfig), environment
        ) as server:
            server.add_user("alice")
            yield server
    assert "forbidden" not in server.output.read_text().lower()
    assert "Traceback" not in server.output.read_text()


def pod_job(name, *commands, gpus=1, **options):
    role = {"resourcePerInstance": {"gpu": gpus, "cpu": 1, "memoryMB": 128}}
    return job_file(name, *commands, role=role, **options).replace("python:3.12", IMAGE)


def log_of(roost, pod):
    uid = pod["metadata"]["name"].removeprefix("roost-")
    path = roost.data / "logs" / uid[:2] / f"{uid}.all.log"
    return path.read_text() if path.exists() else ""


def ready_pod(roost, cluster, job):
    return wait_for(
        lambda: next((p for p in cluster.pods(job=job) if "ready" in log_of(roost, p)), None), job
    )


def reasons(roost, name):
    return " ".join(reason["message"] for reason in roost.job(name)["jobStatus"]["waitReasons"])


def test_a_gang_submitted_in_the_browser_outlives_a_killed_roost(roost, cluster, page):
    roost.sign_in(page, "alice")
    page.goto(f"{roost.url}/submit/")
    page.set_input_files(
        "input[type=file]", {"name": "gang.yaml", "mimeType": "text/yaml", "buffer": GANG.encode()}
    )
    expect(page.locator("[name=name]")).to_have_value("gang")
    page.get_by_role("button", name="Submit job").click()
    expect(page.locator("[data-log]")).to_contain_text("serving ****** for 10.251.")
    expect(page.locator("[data-events]")).to_contain_text(f'Kubernetes: Container image "{IMAGE}"')
    (server,), workers = cluster.pods(role="ps"), cluster.pods(role="worker")
    assert {pod["spec"]["nodeName"] for pod in (server, *workers)} == set(NODES)

    roost.kill()
    stray = {key: value for key, value in server["metadata"]["labels"].items() if key != "roost/role"}
    cluster.add_pod("copied", "node1", stray)
    cluster.add_pod("of-another-roost", "node1", {**stray, "roost/installation": "other"})
    cluster.kubectl(
        "exec", "-n", "roost-tasks", server["metadata"]["name"], "--", "touch", "/roost/work/finish"
    )
    wait_for(lambda: cluster.pods(role="ps")[0]["status"]["phase"] == "Succeeded", "the server to finish")
    roost.start()

    page.wait_for_selector("[data-job-state=SUCCEEDED]")
    first, second = (
        pod["status"]["podIP"]
        for pod in sorted(workers, key=lambda p: p["metadata"]["labels"]["roost/index"])
    )
    greetings = "".join(sorted(f"from {address}\n" for address in (first, second)))
    assert log_of(roost, server) == f"serving ****** for {first} {second}\n{greetings}"
    assert roost.job("gang", "alice")["jobStatus"]["retries"] == 0
    events = roost.api().get("/jobs/alice~gang/events").json()["data"]
    assert {event["count"] for event in events if event["reason"] in ("Started", "Created")} == {1}
    wait_for(
        lambda: [pod["metadata"]["name"] for pod in cluster.pods()] == ["of-another-roost"], "the clean-up"
    )
    cluster.clear_pods()


def test_pods_reach_each_other_by_ssh_and_their_owner_reaches_them(roost, cluster, registry, tmp_path):
    require_sshd()
    key = make_key(tmp_path / "id")
    text = with_plugins(
        "pair",
        [plugin("ssh", jobssh=True, sshbarrier=True, userssh={"type": "custom", "value": public(key)})],
        """[ "$RANK" = 1 ] || ssh main-1 'echo "from ${SSH_CLIENT%% *}" >greeting'""",
        "sleep 600",
        instances=2,
        role={"resourcePerInstance": {"gpu": 2, "cpu": 1, "memoryMB": 128}},
    )
    roost.submit(text.replace("python:3.12", f"{registry}/openssh:1"), "alice")
    script = "until [ -s greeting ]; do sleep 0.1; done; cat greeting; wc -c; head -c 3000000 /dev/zero"
    result = roost_ssh(roost, "alice", key, "--task", "main.1", "pair", script=script, stdin=b"x" * 3_000_000)

    pods = sorted(cluster.pods(job="pair"), key=lambda pod: pod["metadata"]["labels"]["roost/index"])
    assert {pod["spec"]["nodeName"] for pod in pods} == set(NODES)
    greeting = f"from {pods[0]['status']['podIP']}\n3000000\n".encode()
    assert (result.stdout.rstrip(b"\0"), len(result.stdout)) == (greeting, len(greeting) + 3_000_000), (
        result.stderr
    )
    assert "PRIVATE KEY" not in str(pods)
    roost.api("alice").put("/jobs/alice~pair/executionType", json={"value": "STOP"}).raise_for_status()
    roost.wait_for_state("pair", "STOPPED", "alice")


def test_a_retry_a_preemption_and_a_stop(roost, cluster):
    train = "trap 'echo saving; exit 0' TERM; echo ready; sleep 600 & wait"
    flaky = pod_job("flaky", "[ $FC_FRAMEWORK_ATTEMPT_ID != 0 ] || exit 3", train, gpus=2, retries=1)
    roost.submit(pod_job("pillar", "echo ready; sleep 600", gpus=2, priority="prod"))
    roost.submit(flaky)
    victim = ready_pod(roost, cluster, "flaky")

    roost.submit(pod_job("urgent", "true", gpus=2, priority="prod"))
    roost.wait_for_state("urgent", "SUCCEEDED")
    assert log_of(roost, victim) == "ready\nsaving\n"
    for name in ("flaky", "pillar"):
        roost.stop_job(name)
    status = roost.wait_for_state("flaky", "STOPPED")["jobStatus"]
    assert (status["retries"], status["retryDetails"]["user"], len(status["preemptions"])) == (2, 1, 1)
    roost.wait_for_state("pillar", "STOPPED")
    wait_for(lambda: not cluster.pods(), "the pods to go")


def test_a_lost_node_comes_back_with_its_old_task(roost, cluster):
    roost.submit(pod_job("stranded", "echo ready; sleep 70$FC_FRAMEWORK_ATTEMPT_ID", gpus=2))
    old = ready_pod(roost, cluster, "stranded")
    with cluster.silence(old["spec"]["nodeName"]):
        wait_for(lambda: cluster.runs("701"), "the retry to run on the other node")
        roost.submit(pod_job("next", "true", gpus=2))
        wait_for(lambda: "It was silent for 3s" in reasons(roost, "next"), "the reason")
        assert cluster.runs("700")
    wait_for(
        lambda: cluster.pods(job="next") or roost.job("next")["jobStatus"]["state"] != "WAITING", "a start"
    )
    assert not cluster.runs("700")
    roost.wait_for_state("next", "SUCCEEDED")

    status = roost.job("stranded")["jobStatus"]
    assert (status["state"], status["retries"], status["retryDetails"]["user"]) == ("RUNNING", 1, 0)
    assert roost.api().get("/jobs/admin~stranded/attempts/0").json()["jobStatus"]["appExitCode"] == -1001
    assert log_of(roost, old).startswith("ready\n")
    roost.stop_job("stranded")
    roost.wait_for_state("stranded", "STOPPED")


def test_cordons_and_the_pods_of_others_are_respected(roost, cluster, page):
    cluster.patch_node("node1", {"spec": {"unschedulable": True}})
    cpus = cluster.api.call("GET", "/api/v1/nodes/node2")["status"]["allocatable"]["cpu"]
    cluster.add_pod("hog", "node2", cpu=cpus)
    wait_for(lambda: cluster.pod("hog")["status"]["phase"] == "Running", "the other pod")
    roost.sign_in(page)
    wait_for(
        lambda: "Cordoned in Kubernetes" in page.request.get(f"{roost.url}/cluster/").text(), "the cordon"
    )

    roost.submit(pod_job("patient", "true"))
    wait_for(lambda: "Cordoned in Kubernetes" in reasons(roost, "patient"), "the reason")
    assert "node2" in reasons(roost, "patient")
    cluster.api.delete(cluster.api.path("pods", "hog"))
    (task,) = roost.wait_for_state("patient", "SUCCEEDED")["taskRoles"]["main"]["taskStatuses"]
    assert task["containerNodeName"] == "node2"
    cluster.patch_node("node1", {"spec": {"unschedulable": None}})


def test_an_elastic_pool_asks_for_the_nodes_that_its_quota_allows(roost, cluster, page):
    roost.sign_in(page)
    page.goto(f"{roost.url}/admin/hardware/pools/new/")
    pool = {"name": "burst", "sku": "H100", "node_label": "agentpool=burst", "maximum": 2}
    for field, value in {**pool, "gpus": 8, "cpus": 32, "memory_gib": 64}.items():
        page.fill(f"[name={field}]", str(value))
    page.get_by_role("button", name="Save pool").click()
    page.get_by_role("link", name="Edit burst").click()
    page.fill("[name=maximum]", "3")
    page.select_option("[name=vc]", "")
    page.get_by_role("button", name="Save pool").click()
    expect(page.locator("#types")).to_contain_text("1 unassigned")

    def placeholders():
        pods = (pod for pod in cluster.pods(kind="placeholder") if "deletionTimestamp" not in pod["metadata"])
        verdicts = ((pod["spec"], next(iter(pod["status"].get("conditions", [])), {})) for pod in pods)
        return sorted(spec.get("nodeName") or verdict.get("reason", "") for spec, verdict in verdicts)

    def add_node(name):
        size = {"cpu": "32", "memory": "64Gi", "pods": "30", "nvidia.com/gpu": "8"}
        status = {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]}
        labels = {"agentpool": "burst", "kubernetes.io/hostname": name}
        cluster.api.call(
            "POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": labels}, "status": status}
        )

    roost.submit(pod_job("pair", gpus=8, instances=2, sku="H100"))
    roost.submit(pod_job("over-quota", gpus=8, sku="H100", roost={"backfill": False}))
    roost.submit(pod_job("borrower", gpus=8, instances=3, sku="H100", priority="oppo"))
    wait_for(lambda: placeholders() == ["Unschedulable"] * 2, "two placeholders")
    add_node("cloud-a")
    wait_for(lambda: placeholders() == ["Unschedulable", "cloud-a"], "the first node to be kept for the gang")
    add_node("cloud-b")
    wait_for(lambda: len(cluster.pods(job="pair")) == 2 and not placeholders(), "the gang to replace them")
    assert {pod["spec"]["nodeName"] for pod in cluster.pods(job="pair")} == {"cloud-a", "cloud-b"}

    for name in ("over-quota", "borrower", "pair"):
        roost.stop_job(name)
    for name in ("cloud-a", "cloud-b"):
        cluster.api.delete(f"/api/v1/nodes/{name}")
    roost.wait_for_state("pair", "STOPPED")
    wait_for(
        lambda: "cloud-" not in page.request.get(f"{roost.url}/admin/hardware/cluster.yaml").text(), "slots"
    )
    exported = yaml.safe_load(page.request.get(f"{roost.url}/admin/hardware/cluster.yaml").text())
    owned = {
        each["cellType"]: each["cellNumber"]
        for each in exported["virtualClusters"]["default"]["virtualCells"]
    }
    assert owned == {"T4-16GB-NODE-2": 2, "burst-POOL-NODE": 2}
    cluster.api.delete(cluster.api.path("pods"), gracePeriodSeconds=0)  # no kubelet will confirm their end


def test_a_start_with_too_few_rights_names_them(cluster, tmp_path):
    kubeconfig = cluster.kubeconfig_for("default", "roost-tasks")
    result = run_roost(
        "up", "--port", free_port(), "--data", data_with_tables(tmp_path), "--kubeconfig", kubeconfig
    )
    assert result.returncode == 1
    assert "Roost may not create, get, patch, delete pods in namespace roost-tasks;" in result.stderr
