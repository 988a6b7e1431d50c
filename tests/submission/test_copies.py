import pytest

from scheduler.services import jobs
from tests.support.job_files import job_file


def test_one_job_of_an_array_is_cloned_alone_with_its_index(world, open_form):
    first = world.submit("sweep", "train $ROOST_ARRAY_INDEX", roost={"array": {"count": 3}})
    alone = open_form(clone_of=first.array.jobs.get(array_index=2)).submit()
    assert alone.array is None
    assert "export ROOST_ARRAY_INDEX=2 ROOST_ARRAY_COUNT=3\ntrain $ROOST" in alone.spec.roles[0].script

    form = open_form(clone_of=first.array).fill(name="again").act("submit")
    assert (form.response.url, world.alice.arrays.get(name="again").count) == ("/jobs/alice/again/", 3)


def test_a_clone_shows_its_changes_but_no_secret(world, open_form):
    original = world.submit("train", parameters={"lr": 0.1}, secrets={"token": "the-old-value"})
    form = open_form(clone_of=original)
    assert "None but its name." in form.html
    panel = form.fill(parameters_0_value="0.2", secrets_0_value="the-new-value").post("summarise")
    assert panel.context["differences"] == ["- lr: 0.1", "+ lr: 0.2"]
    assert "the-new-value" not in panel.text


def test_a_debugging_session_is_one_idle_task_with_a_gpus_share(world, open_form):
    world.submit("first")
    size = {"resourcePerInstance": {"gpu": 4, "cpu": 8, "memoryMB": 4096}}
    roost = {"after": [{"job": "first"}], "maxRuntime": "10m", "array": {"count": 2}}
    original = world.submit("train", instances=2, retries=3, sku="V100", role=size, roost=roost)
    job = open_form(clone_of=original, page="debug/").submit()
    (role,) = job.spec.roles
    assert (role.instances, role.gpus, role.cpus, role.memory_mib, role.sku) == (1, 1, 2, 1024, "V100")
    assert [hook.builtin for hook in role.start_hooks] == ["ssh"] and "sleep" in role.script
    assert (job.lease_seconds, job.max_runtime_seconds, job.spec.retry_limit) == (7200, None, 0)
    assert job.name.startswith("debug-train-0-") and not job.array and not job.dependencies.exists()


@pytest.mark.parametrize(("query", "role"), [("", "main"), ("?role=worker", "worker")])
def test_it_takes_the_first_role_or_the_one_that_is_named(world, open_form, query, role):
    worker = (
        "  worker: {dockerImage: image, resourcePerInstance: {gpu: 0, cpu: 1, memoryMB: 9}, commands: [a]}"
    )
    original = jobs.submit(world.alice, job_file("pair").replace("defaults:", f"{worker}\ndefaults:"))
    form = open_form(clone_of=original, page=f"debug/{query}")
    assert [each.name for each in form.submit().spec.roles] == [role]
    assert form.client.get("/jobs/alice/pair/debug/?role=absent").status_code == 404
