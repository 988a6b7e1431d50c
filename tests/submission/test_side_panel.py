import shlex
from unittest.mock import Mock

import pytest
import yaml
from click.testing import CliRunner

from portal.cli.main import roost
from scheduler.formats.job import parse_job
from tests.support.job_files import job_file


def panel(form):
    return form.post("summarise").context


def test_a_problem_is_named_by_its_field_in_the_form_and_by_its_line_in_the_yaml(form):
    form.fill(roles_0_instances="many", lease="soon")
    assert sorted(line.split(":")[0] for line in panel(form)["verdict"].details) == ["Lease", "Tasks"]
    form.act("add:roles")
    assert "Tasks of role main: " in " ".join(panel(form)["verdict"].details)
    form.act("show-yaml")
    assert all(line.startswith("Line ") for line in panel(form)["verdict"].details)


@pytest.mark.parametrize(("priority_class", "risk"), [("prod", "Lowest:"), ("", "Low:"), ("oppo", "High:")])
def test_it_gives_the_risk_of_preemption(form, priority_class, risk):
    assert panel(form.fill(priority_class=priority_class))["verdict"].risk.startswith(risk)


def test_it_offers_a_sku_that_can_be_borrowed(world, form):
    world.run("full", gpus=8, instances=2, user=world.bob)
    offers = {each.code: each for each in panel(form)["verdict"].preview.outlook.sooner}
    assert offers["BorrowOtherSku"].message == (
        "SKU T4 instead of V100, with its share of CPUs and memory, would start now, on borrowed hardware."
    )
    assert "Take T4" in form.post("summarise").text


def test_its_command_makes_the_same_job(form, monkeypatch):
    form.fill(roles_0_commands="echo 'a b'\necho $HOME", roles_0_instances="2", lease="3h", retry_count="1")
    form.fill(array_count="4", array_max_running="2", after="one, two:failed", priority_class="prod")
    form.values |= {"borrow": "on", "notify": "on", "jupyter": "on"}
    monkeypatch.setattr("portal.cli.remote.run.Client", Mock)
    monkeypatch.setattr("portal.cli.remote.sizing.share_of", lambda *given: (given[-1], None))
    _, verb, *arguments = shlex.split(panel(form)["command"])
    printed = CliRunner().invoke(roost, [verb, "--print", *arguments], catch_exceptions=False).stdout
    by_command, by_form = parse_job(printed), parse_job(form.export())
    assert (by_command.spec, by_command.array, by_command.after) == (
        by_form.spec,
        by_form.array,
        by_form.after,
    )


def test_its_command_keeps_what_an_imported_file_leaves_unsaid_or_spells_otherwise(form):
    document = yaml.safe_load(job_file("plain", roost={"borrow": True}))
    del document["defaults"], document["extras"]["gangAllocation"]
    text = yaml.safe_dump(document).replace("borrow: true", "borrow: True")
    command = panel(form.import_file(text))["command"]
    assert "--borrow" in command and "--vc default" in command
    with_default_storages = text.replace("extras:\n", "extras:\n  storages: []\n")
    assert panel(form.import_file(with_default_storages))["command"] == "roost submit plain.yaml"


def test_a_job_that_run_cannot_make_is_submitted_as_a_file(form):
    assert panel(form.fill(name="web", roles_0_ports="web:1"))["command"] == "roost submit web.yaml"
