"""A job file loses nothing on its way through the form, and a stored secret never comes back out."""

import codecs
import subprocess
from pathlib import Path

import pytest

from scheduler.models import Job
from scheduler.services.stores import unseal_secrets

SECRET = "made-up-s3cret-value"
FILE = f"""
# Trained on Tuesdays, café permitting.
protocolVersion: 2
type: job
name: careful  # not the default order
description: >
  Folded
  text.
parameters:
  python: 3.10
  resume: no
  seed: 010
  rate: 1e-4
  banner: |
    two
    lines
secrets:
  token: {SECRET}
prerequisites:
  - {{type: dockerimage, name: base, uri: "python:3.10"}}
taskRoles:
  train:
    dockerImage: base
    resourcePerInstance: {{gpu: 2, cpu: 3, memoryMB: 700}}  # measured
    commands:
      - echo <% $parameters.python %> <% $parameters.resume %> <% $parameters.seed %> <% $parameters.rate %>
      - |
        cat <<'END'
          indented: $HOME

        END
      - echo <% $secrets.token %>
deployments:
  - name: usual
    taskRoles:
      train:
        preCommands: [echo first]
defaults:
  deployment: usual
extras:
  ourTool: {{keep: me}}
  roost:
    backfill: false
    maxRuntime: 12:00:00
"""
OUTPUT = "first\n3.10 no 010 1e-4\n  indented: $HOME\n\n{}\n"
CRLF = FILE.replace("\n", "\r\n")


def output_of(world, job):
    """What the script that the executor is given prints."""
    world.tick()
    launch = world.executor.launches[job.task_attempts.get().uid]
    return subprocess.run(["bash", "-c", launch.script], capture_output=True, text=True, check=True).stdout


@pytest.fixture
def original(open_form):
    return open_form().import_file(CRLF).submit()


@pytest.mark.parametrize(
    ("data", "exported"),
    [
        (FILE.encode(), FILE),
        (CRLF.encode(), CRLF),
        (codecs.BOM_UTF8 + CRLF.encode(), CRLF),
        (CRLF.encode("utf-16"), CRLF),
        (codecs.BOM_UTF16_BE + FILE.encode("utf-16-be"), FILE),
    ],
    ids=["plain", "crlf", "bom", "utf-16", "utf-16-be"],
)
def test_an_untouched_file_is_not_rewritten(form, data, exported):
    assert form.import_file(data).export() == exported
    assert form.act("show-yaml").export() == exported
    assert form.act("show-form").submit().config == FILE.replace(SECRET, '"******"')


@pytest.mark.parametrize("name", ["hello.yaml", "retry.yaml"])
def test_the_examples_pass_through_unchanged(form, name):
    text = (Path(__file__).parents[2] / "examples" / name).read_text()
    assert form.import_file(text).submit().config == text


def test_an_edit_changes_only_its_own_value(form):
    form.import_file(CRLF).fill(roles_0_gpus="4", parameters_0_value="3.20")
    assert form.export() == CRLF.replace("gpu: 2", "gpu: 4").replace("python: 3.10", "python: 3.20")


def test_a_renamed_role_keeps_its_deployment(form):
    assert form.import_file(FILE).fill(roles_0_name="fit").export() == FILE.replace("train:", "fit:")


def test_an_edit_of_the_yaml_shows_in_the_form(form):
    form.import_file(FILE).act("show-yaml").fill(yaml=CRLF.replace("cpu: 3", "cpu: 5")).act("show-form")
    assert (form.values["roles-0-cpus"], form.values["roles-0-sku"]) == ("5", "")


def test_values_reach_the_command_as_typed_through_form_submit_and_clone(world, open_form, original):
    clone = open_form(clone_of=original).submit()
    assert clone.config == original.config.replace("careful", clone.name)
    for job in (original, clone):
        assert output_of(world, job) == OUTPUT.format(SECRET)
        assert (job.spec.max_runtime_seconds, job.spec.backfill) == (12 * 3600, False)


def test_values_typed_into_the_form_reach_the_command_as_typed(world, form):
    values = ["3.10", "no", "010", "1e-4", "12:00:00", "a: b # c", " padded "]
    for index, value in enumerate(values):
        form.act("add:parameters").fill(**{f"parameters_{index}_key": f"p{index}"})
        form.fill(**{f"parameters_{index}_value": value})
    lines = "".join(f"  [<% $parameters.p{index} %>]\r\n" for index in range(len(values)))
    job = form.fill(roles_0_commands=f"cat <<'END'\r\n{lines}END").submit()
    assert output_of(world, job) == "".join(f"  [{value}]\n" for value in values)


@pytest.mark.parametrize("addition", ["name: again", "jobRetries: 2"], ids=["duplicate", "unknown"])
def test_a_bad_key_is_refused_with_its_line_and_kept(form, addition):
    text = f"{FILE}{addition}\n"
    form.import_file(text).act("submit")
    assert list(form.problems) == [text.count("\n")]
    assert form.export() == text


def test_unreadable_yaml_stays_in_the_yaml_view(form):
    form.import_file("name: fine\ntaskRoles: [\n").act("show-form")
    assert form.values["yaml"] == "name: fine\r\ntaskRoles: [\r\n"
    assert "data-line=" in form.html


@pytest.mark.parametrize(
    "data", [b"name: caf\xe9", b"#" * (2**20 + 1), b"a,b\n1,2\n"], ids=["latin-1", "huge", "not-a-job"]
)
def test_a_refused_import_leaves_the_form_as_it_was(form, data):
    assert form.import_file(data).problems
    assert form.values["roles-0-commands"] == "echo hello"


def test_broken_yaml_that_is_imported_in_the_yaml_view_is_shown_with_its_fault(form):
    broken = "taskRoles:\n  main: [1\nname: x\n"
    form.act("show-yaml").import_file(broken)
    assert list(form.problems) == [3] and form.values["yaml"].splitlines() == broken.splitlines()
    assert not form.import_file(FILE).problems


def test_a_refusal_in_the_yaml_view_has_a_line(open_form, original):
    form = open_form().import_file(FILE).act("show-yaml").act("submit")
    assert "already have" in form.problems[5]


@pytest.mark.parametrize("who", ["alice", "bob", "admin"])
def test_a_stored_secret_reaches_no_page_or_export(world, open_form, original, who):
    form = open_form(getattr(world, who), clone_of=original)
    seen = [form.html, form.export(), form.post("summarise").content.decode()]
    form.fill(
        name="careful", roles_0_commands="echo <% $secrets.tokn %>", roles_0_gpus="<% $secrets.token %>"
    )
    for action in ("submit", "show-yaml", "submit", "show-form"):
        seen += [form.act(action).html, form.export()]
    assert [text for text in seen if SECRET in text] == []
    assert Job.objects.count() == 1


@pytest.mark.parametrize("who", ["bob", "admin"])
def test_a_colleagues_clone_asks_for_their_own_value(world, open_form, original, who):
    form = open_form(getattr(world, who), clone_of=original)
    assert "Enter your own value" in form.html
    assert "Secrets stay with their owner" in form.html
    assert list(form.act("submit").problems) == ["secrets-0-value"]
    clone = form.fill(secrets_0_value="their-own-value").submit()
    assert output_of(world, clone) == OUTPUT.format("their-own-value")


def test_the_owner_can_replace_a_kept_secret(open_form, original):
    form = open_form(clone_of=original)
    assert "Kept from the original job" in form.html
    clone = form.fill(secrets_0_value="a-newer-value").submit()
    assert unseal_secrets(clone.sealed_secrets) == {"token": "a-newer-value"}


def test_an_exported_clone_carries_no_secret_into_a_new_form(open_form, original):
    exported = open_form(clone_of=original).export()
    assert list(open_form().import_file(exported).act("submit").problems) == ["secrets-0-value"]
