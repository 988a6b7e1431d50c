from pathlib import Path

import yaml

from portal import environment
from portal.cli.main import roost
from scheduler.executors.kubernetes.rights import RIGHTS

DEPLOY = Path(__file__).parents[2] / "deploy"


def documents(name):
    return list(yaml.safe_load_all((DEPLOY / name).read_text()))


def test_the_manifests_grant_exactly_the_rights_that_roost_checks_for():
    granted = {
        (*rule["resources"], tuple(rule["verbs"]), *rule["apiGroups"], role["kind"] == "ClusterRole")
        for role in documents("kubernetes/rbac.yaml")
        for rule in role.get("rules", [])
    }
    assert granted == set(RIGHTS)


def test_both_deployments_run_every_part_and_only_two_get_credentials():
    pod = documents("kubernetes/roost.yaml")[0]["spec"]["template"]["spec"]
    containers = [*pod["initContainers"], *pod["containers"]]
    services = [
        each for each in documents("compose.yaml")[0]["services"].values() if each["image"] == "roost"
    ]
    for parts in (
        [
            (each["args"], any(mount["name"] == "token" for mount in each["volumeMounts"]))
            for each in containers
        ],
        [(each["command"], "secrets" in each) for each in services],
    ):
        assert [command[0] for command, _ in parts] == [
            "setup",
            "web",
            "worker",
            "worker",
            "beat",
            "executor",
        ]
        assert [command[0] for command, has_credentials in parts if has_credentials] == ["setup", "executor"]
        for (name, *arguments), _ in parts:
            known = {option for parameter in roost.commands[name].params for option in parameter.opts}
            assert {each for each in arguments if each.startswith("--")} <= known


def test_compose_passes_on_every_setting_that_it_does_not_fix():
    fixed = {"DATA", "EXECUTOR", "KUBECONFIG", "TRUST_USERS", "LOG_FORMAT"}
    passed = documents("compose.yaml")[0]["services"]["setup"]["environment"]
    settings = {name for name in environment._asked_for if not name.endswith("_FILE")}
    assert settings - passed.keys() == {f"ROOST_{name}" for name in fixed}
