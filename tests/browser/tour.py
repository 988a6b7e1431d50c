"""A cluster with some of everything on it, and the way to each of its pages."""

from collections import defaultdict
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path

from django.test import Client, override_settings
from django.urls import get_resolver
from django.utils import timezone

from portal import demo
from scheduler.core.holds import HoldKind
from scheduler.formats.device_profiles import parse_profile
from scheduler.formats.plugins import PLUGINS_KEY
from scheduler.models import (
    Alert,
    ElasticPool,
    Installation,
    Node,
    Storage,
    TimedMove,
    UserLimit,
    VirtualCluster,
    Webhook,
)
from scheduler.services import (
    access_requests,
    accounts,
    audit,
    device_profiles,
    health,
    holds,
    invitations,
    jobs,
    marketplace,
    members,
    named_secrets,
    outputs,
    reports,
    tokens,
    webhooks,
)
from scheduler.services.shipped_templates import install_shipped
from tests.monitoring.conftest import BUSY, Watcher
from tests.rights.routes import every_route
from tests.support.job_files import job_file

CLUSTER_FILE = Path(demo.__file__).with_name("cluster.yaml")
_OUT_OF_MEMORY = "Loading the model\nRuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
_POOL = {"name": "burst", "sku": "H100", "node_label": "pool=burst", "gpus": 8, "cpus": 60, "memory_gib": 480}
# Routes that answer a GET with something other than a page, and the API reference, which has its own test.
_NO_PAGES = """
    /healthz /readyz /livez /metrics *.csv *.yaml */yaml/ */config/ */logs/* */output/file/ */open/*
    *{action}/ /admin/ /admin/devices/nodes/ /cluster/map/ /cluster/warnings/ /login/sign-on/* /api/docs
"""
_FOR_VISITORS = ("/login/", "/invitation/")


def longest(name, length):
    """With nowhere to break the line."""
    return name.ljust(length, "w")


class Tour:
    """`named(name, most)` spells each name that people choose. `wait` is the fixture."""

    def __init__(self, world, wait, named=longest, cluster=None, minutes=32):
        self._world, self._named = world, named
        wait(-60 * minutes)
        self.vc, self.node = named("language", 64), named("v100-3", 253)
        cluster = cluster or CLUSTER_FILE.read_text()
        world.install(cluster.replace("language", self.vc).replace("v100-3", self.node))
        world.restart()
        reports.note_quotas()
        self.owner = accounts.create_user(named("researcher", 64), "a long password", vcs=[self.vc, "vision"])
        self._parts = {"username": self.owner.username, "kind": "hostPath"}
        self._rows = {}
        self._add_people()
        self._add_jobs(Watcher(world, wait), minutes)
        self._add_settings()
        world.tick()
        health.beat("scheduler_seen_at")
        health.beat("executor_seen_at")

    def pages(self):
        """Triples of a route, who visits it, and a path. Some routes have several, and some take no GET."""
        yield "404", self.owner, "/nowhere/"
        yield "403", self.owner, "/admin/users/"
        yield "403", None, "/invitation/"
        for route, view in every_route(get_resolver().url_patterns):
            is_api = hasattr(view, "cls")
            if is_api or any(fnmatchcase(route, glob) for glob in _NO_PAGES.split()):
                continue
            self._run_on("kubernetes" if route.startswith("/admin/hardware/pools/") else "processes")
            for path in self._paths(route):
                yield route, self._visitor(route), path

    def _visitor(self, route):
        if route in _FOR_VISITORS:
            return None
        return self._world.admin if route.startswith("/admin/") else self.owner

    def _paths(self, route):
        parts = defaultdict(lambda: "0", self._parts)
        parts["name"] = self._jobs[0] if route.startswith("/jobs/") else self.vc
        prefixes = [prefix for prefix in self._rows if route.startswith(f"/admin/{prefix}/{{pk}}")]
        parts["pk"] = self._rows[prefixes[0]].pk if prefixes else 0
        if route == "/jobs/{username}/{name}/":
            return [route.format_map(parts | {"name": name}) for name in self._jobs]
        if route == "/invitation/":
            return [invitations.path_for(self._invitee)]
        queries = {
            "/login/program/": ["?redirect_uri=http://localhost:8123/"],
            "/admin/devices/sku/": ["?name=A100"],
            "/admin/rules/new/": ["", "?condition=idle"],
            "/admin/nodes/holds/new/": [f"?kind=maintenance&nodes={self.node}"],
        }
        return [route.format_map(parts) + query for query in queries.get(route, [""])]

    def _run_on(self, executor):
        Installation.objects.update_or_create(pk=1, defaults={"executor": executor})

    def _add_people(self):
        world, named, vc = self._world, self._named, VirtualCluster.objects.get(name=self.vc)
        members.set_lead(world.admin, vc, self.owner, True)
        self._invitee = accounts.create_user(
            named("student", 64), None, email=f"{named('student', 64)}@example.org"
        )
        access_requests.ask(self._invitee, vc, named("For my thesis", 200))
        tokens.issue_token(self.owner, is_application=True, label=named("laptop", 100))
        named_secrets.store(self.owner, named("HF_TOKEN", 64), "not for the pages")
        self._rows |= {"users": self.owner, "vcs": vc}

    def _add_jobs(self, watcher, minutes):
        world, named = self._world, self._named

        def run(name, **options):
            options = {"user": self.owner, "vc": self.vc, "sku": "A100", **options}
            return world.run(named(name, 200), "python train.py", **options)

        plugins = [{"plugin": "ssh", "parameters": {"jobssh": True}}, {"plugin": "jupyter"}]
        extras = {PLUGINS_KEY: plugins, "hivedScheduler": {"taskRoles": {"main": {"skuType": "A100"}}}}
        idle = run("notebook", gpus=4, roost={"lease": "2h"}, extras=extras | {"roost": {"lease": "2h"}})
        failed = run("big-batch", gpus=2, retries=1)
        world.end(failed, 1, output=_OUT_OF_MEMORY)
        world.end(failed, 1, output=_OUT_OF_MEMORY)
        world.end(run("prepare-shards"))
        jobs.stop(self.owner, run("wrong-data", gpus=8, instances=2), named("The wrong split", 200))
        busy = run("pretrain", gpus=4, instances=2, roost={"maxRuntime": "12h"})
        run("sweep-on-idle-gpus", gpus=2, instances=3, sku="V100", priority="oppo")
        waiting = run("finetune", gpus=8)
        run("grid", vc="vision", sku="T4", roost={"array": {"count": 3, "maxRunning": 2}})
        busy.tags.create(name=named("paper", 255))
        (folder := outputs.local_folder(idle)).mkdir(parents=True, exist_ok=True)
        (folder / named("model", 255)).write_text("weights")
        watcher.by_job[idle.name] = BUSY | {"utilisation": 0, "power_watts": 50}
        rule = watcher.rule("No GPU use", alone=False, duration_seconds=240)
        with override_settings(READING_SECONDS=120):
            watcher.run(minutes)
        self._jobs = [idle.name, failed.name, waiting.name, named("grid", 200)]
        alert = Alert.objects.get(rule=rule, job=idle)
        self._rows |= {"rules": rule.__class__.objects.exclude(pk=rule.pk).first(), "attention/alerts": alert}
        self._parts["alert_id"] = alert.pk

    def _add_settings(self):
        world, named, vc = self._world, self._named, self._rows["vcs"]
        hour = timezone.now() + timedelta(hours=1)
        holds.place(world.admin, holds.HoldRequest(HoldKind.FAULT, ["t4-3"], "Xid 79", gpus=[1]))
        (hold,) = holds.place(
            world.admin, holds.HoldRequest(HoldKind.DRAIN, [self.node], named("A fan is loud", 200))
        )
        webhook = Webhook(name=named("chat", 64))
        webhooks.save_webhook(webhook, [vc], "http://127.0.0.1:9/never-called")
        storage = Storage.objects.create(
            name=named("datasets", 63), address={"path": f"/{named('data', 200)}"}
        )
        storage.groups.add(members.group_of(vc))
        profile = f"name: {named('two-gpus', 255)}\ngroups: [{{resources:PGPU: 2}}]"
        move = {"giver": "default", "taker": self.vc, "path": "V100-NODE", "cells": 1, "taker_own_cells": 0}
        audit.log_action(
            "admin", "vc", f"VC {self.vc} is saved.", {"description": [named("Text models", 200)]}
        )
        install_shipped()
        about = {"summary": named("A start for fine-tuning", 200), "description": "# Use\n\nSet `lr` first."}
        listing = marketplace.Listing(
            named("Fine-tune", 100), job_file("tune"), tags=[named("nlp", 40)], **about
        )
        self._parts |= {"key": marketplace.save(self.owner, listing).key, "batch": hold.batch}
        self._run_on("kubernetes")
        (admin := Client()).force_login(world.admin)
        admin.post("/admin/hardware/pools/new/", {**_POOL, "minimum": 0, "maximum": 1, "vc": "default"})
        self._run_on("processes")
        self._rows |= dict.fromkeys(["nodes", "devices/nodes"], Node.objects.get(name=self.node))
        self._rows |= {
            "nodes/holds": hold,
            "webhooks": webhook,
            "storages": storage,
            "devices/profiles": device_profiles.create(parse_profile(profile)),
            "vcs/limits": UserLimit.objects.create(vc=vc, user=self.owner, cap_gpus=40),
            "vcs/move": TimedMove.objects.create(**move, author="admin", ends_at=hour),
            "hardware/pools": ElasticPool.objects.get(),
        }
