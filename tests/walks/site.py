"""A running Roost, as the people in a walk meet it: by browser, by command and by mail."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import click
from click.testing import CliRunner

from portal.cli.main import roost as main
from tests.support.parts import PATIENCE, wait_for
from tests.support.server import PASSWORD

DESKTOP, PHONE = {"width": 1360, "height": 900}, {"width": 390, "height": 844}


class Site:
    """`cluster` is None in the demo. On Kubernetes a GPU reads `gpu_percent[node, index]`, at first 0."""

    def __init__(self, server, mail, browser, home, *, image="python:3.12", cluster=None, gpu_percent=None):
        self.server, self.url, self.mail, self.cluster = server, server.url, mail, cluster
        self.image, self.gpu_percent = image, gpu_percent
        self._browser, self._home = browser, home
        self._contexts, self._script_errors = [], []
        printed = re.findall(r"^    (\w+) +(\S+)$", server.output.read_text(), re.M)
        self.passwords = {"admin": PASSWORD, **dict(printed)}

    def close(self):
        for context in self._contexts:
            context.close()
        assert self._script_errors == []

    def add_user(self, username, vcs=("default",)):
        """`mail.to(username)` has their mail."""
        user = {"username": username, "password": PASSWORD, "email": f"{username}@example.org"}
        self.server.api().post("/users", json={**user, "virtualCluster": list(vcs)}).raise_for_status()
        self.passwords[username] = PASSWORD

    def tab(self, username=None, viewport=DESKTOP):
        """A browser of its own, signed in as the user. An uncaught script error fails the walk."""
        self._contexts.append(context := self._browser.new_context(viewport=viewport, base_url=self.url))
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("pageerror", self._script_errors.append)
        page.on("console", self._note_policy_breach)
        if username:
            self.server.sign_in(page, username, self.passwords[username])
        return page

    def _note_policy_breach(self, message):
        if "Content Security Policy" in message.text:
            self._script_errors.append(message.text)

    def shell(self, username):
        """The `roost` command in the user's own home, after `roost login`."""
        shell = Shell(self._home / username)
        shell("login", self.url, "-u", username, input=self.passwords[username])
        return shell

    def await_mail(self, username, subject):
        """The first mail to the user with these words in its subject."""
        return wait_for(
            lambda: next((mail for mail in self.mail.to(username) if subject in mail["Subject"]), None),
            f"a mail to {username} about {subject!r}",
        )

    def keep_only_rule(self, name):
        """At a walk's pace of readings, judging them all takes half of the server's CPU time."""
        api = self.server.api()
        for rule in wait_for(lambda: api.get("/alert-rules").json(), "the shipped rules"):
            if rule["name"] != name:
                api.delete(f"/alert-rules/{rule['id']}").raise_for_status()

    def change_rule(self, name, *, armed=None, **settings):
        """Such as `change_rule("No GPU use", durationSeconds=3, armed=True)`, since no walk takes hours."""
        api = self.server.api()
        (number,) = (rule["id"] for rule in api.get("/alert-rules").json() if rule["name"] == name)
        reply = api.put(f"/alert-rules/{number}", json=settings)
        assert reply.is_success, reply.text
        if armed is not None:
            api.put(f"/alert-rules/{number}/armed", json={"value": armed}).raise_for_status()


class Shell:
    """Runs the command in this process, which saves the start of a Python for each call."""

    def __init__(self, home):
        self.home = home
        home.mkdir(exist_ok=True)
        inherited = [name for name in os.environ if name.startswith(("ROOST_", "XDG_", "GIT_"))]
        self._environment = {**dict.fromkeys(inherited), "HOME": str(home), "COLUMNS": "200"}

    def __call__(self, *arguments, status=0, input=None):
        """What it printed on both streams, with no colours and single spaces."""
        return " ".join(click.unstyle(self._run(arguments, status, input).output).split())

    def json(self, *arguments):
        return json.loads(self._run([*arguments, "--json"]).stdout)

    def process(self, *arguments):
        """As a process of its own, for a verb that hands over to another program."""
        command = [Path(sys.executable).with_name("roost"), *map(str, arguments)]
        environment = {"PATH": os.environ["PATH"], "HOME": self.home}
        return subprocess.run(
            command, env=environment, input="", capture_output=True, text=True, timeout=PATIENCE
        )

    def _run(self, arguments, status=0, input=None):
        arguments = list(map(str, arguments))
        result = CliRunner().invoke(main, arguments, input, self._environment, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result
