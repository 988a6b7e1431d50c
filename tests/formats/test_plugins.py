import pytest

from scheduler.formats.errors import FormatError
from scheduler.formats.job import parse_job

KEY = "com.microsoft.pai.runtimeplugin"
TWO_ROLES = """
protocolVersion: 2
name: job
type: job
parameters: {wait: True, minutes: 1.5}
prerequisites:
  - {type: dockerimage, name: image, uri: ubuntu}
  - {type: script, name: setup, plugin: cmd, preCommands: [echo]}
taskRoles:
  chief: &role {dockerImage: image, resourcePerInstance: {gpu: 0, cpu: 1, memoryMB: 64}, commands: [train]}
  worker: {<<: *role, prerequisites: [setup]}
"""


def parse(*entries):
    return parse_job(f"{TWO_ROLES}extras:\n  {KEY}:\n" + "".join(f"    - {each}\n" for each in entries)).spec


def test_web_services_go_to_the_first_role_and_get_a_port():
    ssh = "{jobssh: 'true', sshbarrier: <% $parameters.wait %>, sshbarrierTimeout: <% $parameters.minutes %>}"
    chief, worker = parse(
        f"{{plugin: ssh, parameters: {ssh}}}",
        "{plugin: tensorboard, parameters: {port: 6006, logdir: {path: /mnt/tensorboard}}}",
        "{plugin: jupyter, taskroles: [worker]}",
    ).roles
    assert [hook.builtin for hook in chief.start_hooks] == ["ssh", "jobssh", "sshbarrier", "tensorboard"]
    assert "timeout_seconds=90" in chief.start_hooks[2].script
    assert (list(chief.ports), list(worker.ports)) == (
        ["ssh", "http", "tensorboard"],
        ["ssh", "http", "jupyter"],
    )


def test_unknown_plugins_are_named():
    in_prerequisite, in_extras = parse("{plugin: mlflow}").unapplied_plugins
    assert (in_prerequisite.startswith("cmd (in a prerequisite"), in_extras) == (True, "mlflow")


@pytest.mark.parametrize(
    ("name", "parameters", "field", "words"),
    [
        ("ssh", "{jobssh: maybe}", ".jobssh", "Must be true or false."),
        ("ssh", "{jobshh: true}", ".jobshh", "Did you mean jobssh?"),
        ("ssh", "{jobssh: true, sshbarrier: true, sshbarrierTimeout: 5m}", ".sshbarrierTimeout", "minutes"),
        ("ssh", "{userssh: {value: '-----BEGIN OPENSSH PRIVATE KEY-----'}}", ".userssh.value", "private key"),
        ("ssh", "{userssh: true}", ".userssh", "Must be a map"),
        ("tensorboard", "{logdir: [a, b]}", ".logdir", "not a list"),
        ("tensorboard", "{logdir: {a: 'x,y', b: z}}", ".logdir.a", "comma"),
        ("git", "{options: [--depth 1]}", ".repo_uri", "required"),
        ("git", "null", "", "required"),
    ],
)
def test_a_bad_parameter_is_refused_at_its_line(name, parameters, field, words):
    with pytest.raises(FormatError) as refusal:
        parse(f"{{plugin: {name}, parameters: {parameters}}}")
    (problem,) = refusal.value.problems
    assert (problem.line, problem.field) == (14, f"extras.{KEY}.0.parameters{field}")
    assert words in problem.message


def test_a_role_has_each_service_once():
    with pytest.raises(FormatError, match=r"Line 15.* plugin ssh only once"):
        parse("{plugin: ssh}", "{plugin: ssh, taskroles: [chief]}")
