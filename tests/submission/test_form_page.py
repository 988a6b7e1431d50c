import pytest

from portal.submission.forms import JobForm, RoleForm
from scheduler.core.holds import HoldKind
from scheduler.models import Cluster, Job
from scheduler.services import accounts, holds
from tests.support.job_files import job_file


def test_a_first_job_needs_only_an_image_and_a_command(world, form):
    job = form.submit()
    (role,) = job.spec.roles
    assert (job.owner, job.vc.name) == (world.alice, "default")
    assert (role.image, role.script, role.sku) == ("python:3.12", "echo hello", "V100")
    assert (role.gpus, role.cpus, role.memory_mib) == (1, 4, 16384)


def test_the_prefilled_name_is_valid_for_any_username(open_form):
    form = open_form(accounts.create_user("dana.o", "correct horse"))
    job = form.fill(roles_0_image="ubuntu", roles_0_commands="true").submit()
    assert job.name.startswith("dana-o-")


def test_the_dropdowns_list_the_users_vcs_and_their_skus(world, open_form):
    alices, carols = open_form(), open_form(world.carol)
    assert (alices.options["vc"], alices.options["roles-0-sku"]) == (["default"], ["V100", ""])
    assert (carols.options["vc"], carols.options["roles-0-sku"]) == (["vision"], ["T4", "V100", ""])
    assert "T4" in alices.fill(priority_class="oppo").act("show-form").options["roles-0-sku"]


def test_a_new_role_gets_a_sku_that_is_in_service(world, open_form):
    assert open_form(world.carol).values["roles-0-sku"] == "T4"
    holds.hold_for_roost(HoldKind.FAULT, "t1", None, "Its fan is broken.")
    assert open_form(world.carol).values["roles-0-sku"] == "V100"


def test_every_field_has_help():
    fields = [*JobForm.base_fields.values(), *RoleForm.base_fields.values()]
    assert [field.label for field in fields if not field.help_text] == []


def test_advanced_options_reach_the_job(form):
    form.fill(
        retry_count="2", priority_class="prod", max_runtime="12:00:00", grace_period="45s", priority="70"
    )
    form.fill(roles_0_instances="3", roles_0_min_failed="2", roles_0_min_succeeded="1")
    form.fill(roles_0_ports="web:2", roles_0_shm_mib="512", roles_0_retry_count="4")
    form.values["borrow"] = form.values.pop("gang")
    spec = form.submit().spec
    (role,) = spec.roles
    assert (spec.retry_limit, spec.priority_class, spec.priority) == (2, "prod", 70)
    assert (spec.max_runtime_seconds, spec.grace_seconds, spec.borrow, spec.is_gang) == (
        43200,
        45,
        True,
        False,
    )
    assert (role.instances, role.min_failed, role.min_succeeded, role.retry_limit) == (3, 2, 1, 4)
    assert (role.ports["web"], role.shm_mib) == (2, 512)


def test_roles_are_added_renamed_and_removed(form):
    form.act("add:roles").act("add:roles").fill(roles_1_commands="echo one", roles_2_commands="echo two")
    form.act("show-yaml").act("show-form").fill(roles_2_name="chief").act("remove:roles:1")
    roles = [(role.name, role.script, role.image) for role in form.submit().spec.roles]
    assert roles == [("main", "echo hello", "python:3.12"), ("chief", "echo two", "python:3.12")]


@pytest.mark.parametrize(
    ("control", "value"),
    [
        ("name", "two words"),
        ("name", ""),
        ("vc", "vision"),
        ("retry_count", "many"),
        ("max_runtime", "soon"),
        ("grace_period", "2h"),
        ("roles-0-name", "a.b"),
        ("roles-0-name", ""),
        ("roles-0-image", ""),
        ("roles-0-commands", ""),
        ("roles-0-sku", "T4"),
        ("roles-0-instances", "99"),
        ("roles-0-gpus", "1.5"),
        ("roles-0-memory_mib", ""),
        ("roles-0-ports", "web:8080"),
    ],
)
def test_an_error_sits_at_its_field_and_keeps_all_input(form, control, value):
    form.values[control] = value
    typed = dict(form.values)
    form.act("submit")
    assert list(form.problems) == [control]
    assert f'id="id_{control}_error"' in form.html
    assert form.values | {"csrfmiddlewaretoken": ""} == typed | {"csrfmiddlewaretoken": ""}
    assert not Job.objects.exists()


def test_a_task_too_large_is_refused_with_the_largest_that_could_run(form):
    form.fill(roles_0_gpus="9").act("submit")
    assert "8 GPUs" in form.problems["roles-0-sku_count"]


def test_an_error_opens_only_its_own_folded_section(form):
    form.fill(roles_0_shm_mib="lots").act("submit")
    assert 'id="advanced-roles-0" open' in form.html
    assert 'id="advanced-job" open' not in form.html


def test_repeated_and_missing_names_are_refused_at_their_section(form):
    form.act("add:parameters").act("add:parameters").fill(parameters_0_value="1")
    assert list(form.act("submit").problems) == ["parameters"]
    assert list(form.fill(parameters_0_key="n", parameters_1_key="n").act("submit").problems) == [
        "parameters"
    ]
    form.act("remove:parameters:1").act("add:roles").fill(roles_1_name="main")
    assert list(form.act("show-yaml").problems) == ["roles"]


def test_a_repeated_request_lands_on_the_one_job(form):
    first, second = form.post("submit"), form.post("submit")
    assert first.url == second.url == f"/jobs/alice/{Job.objects.get().name}/"


def test_another_job_of_the_same_name_is_no_double_click(form, open_form):
    form.act("add:secrets").fill(secrets_0_key="token", secrets_0_value="first-value")
    text = form.export()
    form.submit()
    assert "already have" in form.fill(secrets_0_value="second-value").act("submit").problems["name"]
    assert "already have" in open_form().import_file(text).act("submit").problems["name"]


@pytest.mark.parametrize("count", ["0.5", "two", "-1"])
def test_a_count_that_is_no_number_is_refused_rather_than_the_last_size_submitted(world, form, count):
    assert "must be a whole number" in form.fill(roles_0_sku_count=count).post("summarise").text
    assert list(form.act("submit").problems) == ["roles-0-sku_count"]
    assert (form.values["roles-0-sku_count"], world.alice.jobs.count()) == (count, 0)


def test_the_panel_sets_the_request_against_free_quota(world, form):
    world.run("busy", gpus=6, instances=2)

    def summary(**values):
        return form.fill(**values).post("summarise").context["summary"]

    fitting = summary(roles_0_instances="3")
    assert (fitting.asked.gpus, fitting.lines[0].free.gpus) == (3, 4)


def test_the_panel_says_what_the_scheduler_would_do_before_there_is_a_command(world, open_form):
    world.run("busy", gpus=6, instances=2, user=world.bob, roost={"maxRuntime": "2h"})
    form = open_form()

    def panel(**values):
        return form.fill(**values).post("summarise").text

    assert "Starts now, on v1" in panel(roles_0_instances="2")
    waits = panel(roles_0_instances="5")
    for words in ("Waits, because", "4 of 16 GPUs", "In about 2h", "4 tasks instead of 5 would start now"):
        assert words in waits
    preempts = panel(priority_class="prod")
    assert "Would preempt 1 job" in preempts and 'href="/jobs/bob/busy/"' in preempts
    assert "At most 16 could" in panel(roles_0_instances="17")
    assert "borrowed, and may be taken back" in panel(roles_0_instances="5", priority_class="oppo")
    assert "refused as it stands" in panel(roles_0_gpus="")
    assert world.alice.jobs.count() == 0


def test_those_who_cannot_submit_are_told_up_front(world, open_form, settings):
    settings.TRUST_USERS = False
    Cluster.objects.update(is_simulated=False)
    assert "Only admins can submit" in open_form().html
    assert "Only admins can submit" not in open_form(world.admin).html
    world.carol.groups.clear()
    assert "You are in no virtual cluster" in open_form(world.carol).html


def test_users_text_stays_text(form):
    markup = '</textarea>"><img src=x>'
    form.act("add:parameters").fill(parameters_0_key=markup, parameters_0_value=markup)
    form.fill(name=markup, vc=markup, roles_0_name=markup, roles_0_commands=markup, roles_0_sku=markup)
    for action in ("submit", "show-yaml", "submit", "show-form"):
        assert "<img src=x" not in form.act(action).html
    assert form.values["roles-0-commands"] == markup


@pytest.mark.parametrize("control", ["name", "vc", "roles-0-commands", "roles-0-name", "opened_at"])
def test_a_pasted_control_character_breaks_nothing(form, control):
    form.values[control] = "a\0b"
    assert form.post("summarise").status_code == 200
    assert form.post("submit").status_code in (302, 400)


def test_only_a_visible_job_can_be_cloned(world, open_form):
    job = world.submit("private")
    assert open_form(world.bob, clone_of=job).response.status_code == 200
    assert open_form(world.carol, clone_of=job).response.status_code == 404


def test_clones_of_clones_keep_the_name_short(world, open_form):
    first = open_form(clone_of=world.submit("run-12345")).submit()
    second = open_form(clone_of=first).submit()
    assert second.name.startswith("run-12345-")
    assert len(second.name) == len(first.name)


def test_an_imported_vc_and_sku_stay_even_if_not_on_offer(form):
    text = job_file("far", vc="elsewhere", sku="H100")
    assert form.import_file(text).export() == text
    assert (form.values["vc"], form.values["roles-0-sku"]) == ("elsewhere", "H100")


def test_arrays_and_dependencies_have_fields(world, form):
    world.submit("prepare"), world.submit("train")
    form.fill(array_max_running="2", after="prepare, train : finished").act("submit")
    assert form.problems == {"array_count": "This field is required."}
    form.fill(array_count="3").act("show-yaml").act("show-form")
    assert form.values["after"] == "prepare, train:finished"
    assert "after" in form.fill(after="nowhere").act("submit").problems
    assert form.fill(after="prepare").act("submit").response.status_code == 302
    assert Job.objects.filter(array__isnull=False).count() == 3
