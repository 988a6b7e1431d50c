from dataclasses import replace

import pytest

from scheduler.models import AlertRule, TaskAttempt, Webhook
from scheduler.monitoring.readings import GpuReading, Sweep, holders
from scheduler.services import accounts, alert_rules, delivery, readings, watch, webhooks
from tests.support.mail import MailServer
from tests.support.web_server import WebServer

BUSY = {"utilisation": 90, "power_watts": 250, "power_limit_watts": 300, "memory_mib": 30_000}


class Watcher:
    """Sweeps, the watch and the sender on a stopped clock. GPUs read what a test sets, or else busy."""

    source = "Probe"

    def __init__(self, world, wait):
        self._world, self._wait = world, wait
        self.by_job = {}  # the values, or a function from the GPU's position in the job to them
        self.by_gpu = {}

    def rule(self, name, *, alone=True, **changes):
        """A shipped rule, armed."""
        alert_rules.ship_rules()
        if alone:
            AlertRule.objects.exclude(name=name).delete()
        rule = AlertRule.objects.get(name=name)
        vars(rule).update({"is_armed": True, **changes})
        alert_rules.save_rule(rule)
        return rule

    def run(self, minutes):
        for _ in range(minutes // 2):
            self._wait(120)
            readings.sweep(self)
            watch.watch()
            delivery.send_due()
        self._world.tick()

    def read(self, tasks):
        names = dict(TaskAttempt.objects.open().values_list("uid", "job__name"))
        found = {place: GpuReading(*place, utilisation=0, stray_mib=0, ecc_errors=0) for place in self.by_gpu}
        for position, (place, uid) in enumerate(holders(tasks).items()):
            values = self.by_job.get(names[uid], BUSY)
            found[place] = GpuReading(*place, uid, **(values(position) if callable(values) else values))
        return Sweep([replace(reading, **self.by_gpu.get(place, {})) for place, reading in found.items()])


@pytest.fixture
def watcher(world, wait, settings):
    settings.READING_SECONDS = 120
    return Watcher(world, wait)


@pytest.fixture
def mail(world, settings):
    for user in (world.admin, world.alice, world.bob):
        accounts.update_user(user, email=f"{user}@example.org")
    with MailServer() as server:
        settings.SMTP = {"host": "127.0.0.1", "port": server.port}
        settings.PUBLIC_URL = "https://roost.example.org"
        yield server


@pytest.fixture
def hook(world, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with WebServer() as server:
        server.webhook = Webhook(name="chat")
        webhooks.save_webhook(server.webhook, world.alice.usable_vcs(), f"{server.url}/hook", "signing key")
        yield server
