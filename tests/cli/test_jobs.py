import json
import os
import pty
import random
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml
from click.shell_completion import ShellComplete
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from portal.cli.main import roost as main
from roost import Client, TimedOut
from tests.support.job_files import job_file
from tests.support.parts import wait_for

ESCAPES = "\x9b31m\u202e[bold]x[/]"


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "portal.cli.main", *arguments]
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", 0) as terminal, pytest.raises(OSError):  # which is how a terminal ends
            while piece := terminal.read(65536):
                shown += piece
    return shown.decode()


def test_a_run_is_frozen_for_its_retries_and_its_clones(roost):
    Path("train.sh").write_text(
        'echo "v1 $# $2 $CUDA_VISIBLE_DEVICES" *; echo "echo dirty" > train.sh; exit 3'
    )
    Path(".gitignore").write_text("data\n")
    Path("data").write_text("large")
    roost("run", "--name", "gate", "--no-snapshot", "sleep 600")
    options = "--name", "frozen", "--gpus", "2", "--sku", "V100", "--retries", "1", "--after", "gate:finished"
    assert roost("run", *options, "--", "sh", "train.sh", "--lr", "a '$b'").stdout == "frozen\n"
    Path("train.sh").write_text("echo v2")
    assert "gate" in roost.text("why", "frozen")
    roost("stop", "gate")

    followed = roost("logs", "-f", "--attempt", "0", "frozen")
    first, second = followed.stdout.splitlines()
    assert first.startswith("v1 2 a '$b' ") and first.count(",") == 1 and first.endswith(" train.sh")
    assert second.startswith("v1") and "main-0 has started again" in followed.stderr
    roost("wait", "frozen", status=3)
    assert "main-0 FAILED" in roost.text("status")
    assert "The command exited with status 3" in roost.text("events", "--warnings")
    assert roost.json("why")["diagnosis"]["blame"]

    assert roost("clone", "frozen", "--retries", "0", "-f", status=3).stdout.startswith("v1")
    assert roost("clone", "frozen", "--snapshot", ".", "-f").stdout == "v2\n"


def test_a_terminal_gets_a_progress_bar_and_only_the_colours_of_a_log(roost):
    Path("weights").write_bytes(random.Random(0).randbytes(3_000_000))  # several pieces
    script = r"wc -c < weights; printf '\033]0;title\007\033[2J\033[31mred\033[0m\n'"
    shown = on_a_terminal("run", "-f", script)
    assert "Sending" in shown and "3000000" in shown and "\x1b[31mred" in shown
    assert "title" not in shown and "\x1b[2J" not in shown
    assert roost("logs", "-n", "1").stdout_bytes == b"\x1b]0;title\x07\x1b[2J\x1b[31mred\x1b[0m\n"

    assert Client().upload(".").sent == 0
    Path("more").write_bytes(random.Random(1).randbytes(3_000_000))
    assert "over 4 MiB when packed" in roost.text("run", "true", status=1)


def test_variables_and_secrets_arrive_as_typed_in_every_task(roost):
    value = 'it\'s "$(made up)" \\\n) second line'
    roost("secret", "set", "api-key", input=f"{value}\n")
    assert "api-key" in roost.text("secret", "list")
    assert "Did you mean api-key?" in roost.text("run", "-s", "KEY=api-kye", "true", status=1)
    script = 'printf %s "$KEY" | od -An -v -tx1 | tr -d " \\n"; echo " $A"; printf "rank $RANK"'
    ran = roost("run", "--tasks", "2", "-s", "KEY=api-key", "-e", "A=x='1' y", "-f", script)
    lines = sorted(click.unstyle(ran.stdout).splitlines())
    said = f"{value.encode().hex()} x='1' y"
    assert lines == [f"main-0 | {said}", "main-0 | rank 0", f"main-1 | {said}", "main-1 | rank 1"]
    assert roost("logs", "--task", "main-1", "-n", "1").stdout == "rank 1"
    assert "Its tasks: main-0, main-1" in roost.text("logs", "--task", "worker", status=1)
    roost("secret", "delete", "api-key")


def test_a_job_with_ssh_needs_a_key_and_a_private_one_is_refused(roost):
    assert "roost ssh-key add" in roost.text("run", "--with", "ssh", "true", status=1)
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    assert "private key" in roost.text("ssh-key", "add", "-", input=private, status=1)
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
    roost("ssh-key", "add", "-", input=f"{public} laptop\r\n".encode("utf-16"))
    (added,) = roost.json("ssh-key", "list")
    assert added["title"] == "laptop"
    assert "Starts" in roost.text("run", "--with", "ssh", "--dry-run", "true")
    roost("ssh-key", "remove", added["id"])


def test_options_become_the_job_files_keys(roost):
    options = (
        "--gpus 0.25 --sku T4 --device-profile rdma --storage data:/data --storage home --max-runtime 90m "
        "--lease 2d --class oppo --priority 0 --no-borrow --array 40 --max-running 6 --after prep "
        "--image a/b:1 --with ssh"
    )
    document = yaml.safe_load(roost("run", *options.split(), "--print", "python", "src/train.py").stdout)
    assert document["name"].startswith("train-")
    assert document["prerequisites"][0]["uri"] == "a/b:1"
    assert document["taskRoles"]["main"]["resourcePerInstance"] == {"gpu": 1, "cpu": 1, "memoryMB": 4096}
    assert document["extras"] == {
        "hivedScheduler": {"jobPriorityClass": "oppo", "taskRoles": {"main": {"skuType": "T4"}}},
        "com.microsoft.pai.runtimeplugin": [{"plugin": "ssh"}],
        "storages": [{"name": "data", "mountPath": "/data"}, {"name": "home"}],
        "roost": {
            "priority": 0,
            "borrow": False,
            "maxRuntime": "90m",
            "lease": "2d",
            "array": {"count": 40, "maxRunning": 6},
            "after": [{"job": "prep", "on": "succeeded"}],
            "taskRoles": {"main": {"gpuFraction": 0.25, "deviceProfile": "rdma"}},
        },
    }
    for wrong in (
        "--gpus 1.5",
        "--gpus nan",
        "--memory 16",
        "--lease 5",
        "--after a:b",
        "-e x",
        "-t ,",
        "-f --json",
    ):
        roost("run", *wrong.split(), "true", status=2)
    assert "--gpus, --cpus, --memory: A task with 9 GPUs" in roost.text(
        "run", "--gpus", "9", "true", status=1
    )
    roost("run", "--gpus", "9", "--wait", "true", status=125)


def test_a_run_goes_to_a_vc_that_has_its_hardware(admin):
    for wanted in ("--sku=A100", "--device-profile=gpus-with-rdma"):
        assert "Starts now, on a100" in admin.text("run", wanted, "--dry-run", "true")
    assert admin("run", "--gpus", "0.25", "-f", "echo $ROOST_GPU_FRACTION").stdout == "0.25\n"


def test_another_sku_lowers_cpus_and_memory_to_its_share_and_never_raises_them(roost):
    size = {"gpu": 2, "cpu": 3, "memoryMB": 100_000}
    text = job_file("moved", sku="V100", role={"resourcePerInstance": size})
    roost("submit", "-", "--sku", "T4", input=text)
    roost("stop", "moved")
    stored = yaml.safe_load(roost("api", "get", "/jobs/alice~moved/config").stdout)
    assert stored["taskRoles"]["main"]["resourcePerInstance"] == size | {"memoryMB": 2 * 16384}
    assert stored["extras"]["hivedScheduler"]["taskRoles"]["main"]["skuType"] == "T4"


def test_a_route_gets_every_value_of_a_repeated_parameter(roost):
    roost("run", "--name", "listed", "true")
    assert '"listed"' in roost("api", "get", "/jobs?username=alice&username=admin").stdout


def test_a_file_is_submitted_as_written_but_for_the_overrides(roost):
    text = "# My notes\n" + job_file(
        "file",
        "echo <% $parameters.lr %> <% $parameters.net.depth %> $(echo <% $secrets.key %> | rev)",
        parameters={"lr": 1, "net": {"depth": 2}},
        secrets={"key": "made-up"},
    )
    Path("job.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert "Did you mean net.depth?" in roost.text("submit", "job.yaml", "-p", "net.dept=3", status=1)
    assert "Starts now" in roost.text("submit", "job.yaml", "--dry-run")
    assert "no job alice~file" in roost.text("status", "file", status=1)

    again = "submit", "job.yaml", "-p", "lr=3.10", "-p", "net.depth=010", "--idempotency-key", "once"
    assert roost(*again, "-f").stdout == "3.10 010 pu-edam\n"
    assert roost.json(*again)["name"] == "file"
    assert "already have a job named file" in roost.text("submit", "job.yaml", status=1)
    assert roost("api", "get", "/jobs/alice~file/config").stdout.startswith("# My notes\n")
    assert roost("clone", "file", "-p", "lr=no", "-f").stdout == "no 010 pu-edam\n"

    broken = "parameters: {}\n" + job_file("broken", role={"instances": "many"})
    line = broken.splitlines().index("    instances: many") + 1
    refusal = roost.text("submit", "-", "--lease", "1h", "--name", "other", input=broken, status=1)
    assert f"<stdin>:{line}: taskRoles.main.instances" in refusal


def test_an_array_is_one_row_and_is_tagged_stopped_archived_and_deleted_as_one(roost):
    script = '[ "$ROOST_ARRAY_INDEX" = 0 ] || sleep 600'
    roost("run", "--name", "sweep", "--array", "3", "--max-running", "1", "-t", "grid", script)
    roost("wait", "sweep-0")
    client = Client()
    wait_for(lambda: client.job("sweep-1").state == "RUNNING", "the second job")
    (row,) = roost("jobs", "--tag", "grid").stdout.splitlines()[1:]
    assert "Array of 3: 1 waiting, 1 running, 1 succeeded" in row
    assert roost("jobs", "-q", "-t", "grid", "-s", "waiting").stdout == "sweep-2\n"
    assert "sweep-2 is WAITING" in roost.text("why", "sweep")
    assert "such as sweep-0" in roost.text("logs", "sweep", status=1)
    assert "Lease ends" in roost.text("renew", "sweep-1", "1h")
    roost("wait", "sweep", "--timeout", "0", status=124)
    with pytest.raises(TimedOut):
        client.wait("sweep-1", timeout=0)

    refused = roost("stop", "sweep", "nothing", "-r", "Wrong grid", status=1)
    assert "alice~sweep is told to stop" in refused.stdout and "no job alice~nothing" in refused.stderr
    roost("wait", "sweep-0", "sweep", status=143)
    roost("tag", "sweep", "grid", "--remove")
    assert roost.json("jobs", "-t", "grid") == []
    roost("archive", "sweep")
    assert (len(roost.json("jobs", "sweep")), len(roost.json("jobs", "sweep", "--archived"))) == (0, 3)
    roost("archive", "--restore", "sweep")
    assert "Add --yes" in roost.text("delete", "sweep", status=1)
    roost("delete", "--yes", "sweep")
    roost("status", "sweep", status=1)


def test_why_gives_every_reason_as_the_api_does(roost, admin):
    roost("run", "--name", "holder", "--gpus", "4", "--sku", "T4", "sleep 600")
    admin("admin", "vc", "cap", "default", "--user", "alice", "--gpus", "8")
    window = "--from", "1d", "--until", "2d", "-r", "New driver"
    booked = admin.json("admin", "maintenance", "v100-1", "v100-2", "v100-3", *window)["holds"]
    wait_for(lambda: Client().job("holder").state == "RUNNING", "the cap to be in use")
    options = "--gpus", "8", "--sku", "V100", "--max-runtime", "3d", "true"
    previewed = roost.text("run", "--dry-run", *options)
    roost("run", "--name", "blocked", *options)

    outlook = wait_for(
        lambda: len((found := Client().outlook("blocked")).reasons) > 1 and found, "both reasons"
    )
    explained = roost.text("why", "blocked")
    assert all(text in explained for text in (*outlook.reasons, outlook.estimate_note))
    for text in (explained, previewed):
        assert "cap" in text and "maintenance" in text and "Estimated start" in text
    assert outlook.reasons[0] in roost.text("jobs", "blocked")

    roost("stop", "blocked", "holder")
    admin("admin", "resume", *(f"--hold={hold['id']}" for hold in booked))
    admin("admin", "vc", "cap", "default", "--user", "alice", "--remove")


def test_users_text_stays_text_in_every_table(roost, admin):
    roost("run", "--name", "painted", "sleep 600")
    roost("tag", "painted", "漢字", ESCAPES)
    admin("stop", "alice~painted", "--reason", f"\x1b]0;title\x07\nforged row {ESCAPES}")
    for verb in ("jobs", "status", "events"):
        shown = roost(verb, "painted").stdout
        assert r"\x9b31m\u202e[bold]x[/]" in shown
        assert (
            not {"\x9b", "\u202e", "\x07"} & set(shown) and "\x1b]" not in shown and "\nforged" not in shown
        )
    raw = roost("status", "painted", "--json").stdout
    assert raw.isascii() and json.loads(raw)["tags"] == ["漢字", ESCAPES]


def test_the_shell_completes_verbs_options_and_names(roost):
    def complete(*words):
        found = ShellComplete(main, {}, "roost", "_ROOST_COMPLETE").get_completions(
            list(words[:-1]), words[-1]
        )
        return [each.value for each in found]

    roost("run", "--name", "completed", "true")
    assert complete("lo") == ["logs", "login", "logout"]
    assert complete("logs", "comp") == ["completed"]
    assert complete("run", "--sku", "V") == ["V100"]
    assert complete("admin", "drain", "--em") == ["--empty-by"]
    for shell in ("bash", "zsh", "fish"):
        assert f"_ROOST_COMPLETE={shell}_complete" in roost("completion", shell).stdout


def test_a_transferred_job_answers_to_its_old_name(roost, admin):
    roost("run", "--name", "handed-over", "--no-snapshot", "echo done; exit 4")
    admin("api", "put", "/jobs/alice~handed-over/owner", '{"value": "admin"}')
    roost("wait", "handed-over", status=4)
    assert "Owner admin" in roost.text("status", "handed-over")
    assert roost("logs", "handed-over").stdout == "done\n"
    assert "is now admin~handed-over" in roost.text("renew", "handed-over", status=1)
    assert roost("clone", "handed-over", "-f", status=4).stdout == "done\n"
