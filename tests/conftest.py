import gc
import os
import shutil
from datetime import timedelta
from unittest import mock
from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

import portal.celery  # noqa: F401
from tests.support.backends import RedisServer
from tests.support.migrated import copy_migrated_database, migrated_postgres
from tests.support.parts import PATIENCE, require
from tests.support.server import Server

pytest_plugins = ["tests.support.work_sharing"]


def pytest_addoption(parser):
    parser.addoption(
        "--postgres", action="store_true", help="Run only the in-process database tests, on PostgreSQL."
    )


def pytest_configure():
    # Playwright leaves an event loop running in the main thread, which Django mistakes for async code.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"


def pytest_collection_modifyitems(config, items):
    if config.getoption("--postgres"):
        config.hook.pytest_deselected(items=[test for test in items if not uses_database(test)])
        items[:] = filter(uses_database, items)


def uses_database(test):
    return bool({"db", "transactional_db"} & set(test.fixturenames) or test.get_closest_marker("django_db"))


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all of Django and all collected tests


@pytest.fixture(scope="session")
def django_db_keepdb():
    return True  # so that Django uses the copy below. It goes with the run's data folder


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if not request.config.getoption("--postgres"):
        copy_migrated_database(connection.settings_dict["TEST"]["NAME"])
        yield
        return
    with migrated_postgres() as url:
        address = urlsplit(url)
        connection.settings_dict.update(HOST=address.hostname, PORT=address.port, USER=address.username)
        yield


@pytest.fixture
def world(db, settings, tmp_path):
    from tests.support.world import World

    settings.DATA_DIR = tmp_path
    world = World()
    yield world
    world.check_invariants()


@pytest.fixture
def wait(monkeypatch):
    """Stops the clock, and moves it on by so many seconds."""
    now = [timezone.now()]
    for field in (field for model in apps.get_models() for field in model._meta.fields):
        if field.default is timezone.now:  # it holds on to the real clock
            monkeypatch.setattr(field, "get_default", lambda: timezone.now())
    monkeypatch.setattr(timezone, "now", lambda: now[0])
    monkeypatch.setattr("tests.support.world.time", mock.Mock(time=lambda: now[0].timestamp()))

    def wait(seconds):
        now[0] += timedelta(seconds=seconds)

    return wait


@pytest.fixture(scope="session")
def demo(tmp_path_factory, shared_servers):
    """A real `roost up --demo` on the cluster of tests/support/cluster.yaml, shared by all tests."""
    return shared_servers.enter_context(Server(tmp_path_factory.mktemp("demo")))


@pytest.fixture(scope="session")
def broker(shared_servers):
    return shared_servers.enter_context(RedisServer())


@pytest.fixture(scope="session")
def production(tmp_path_factory, broker, shared_servers):
    """The same on PostgreSQL and Redis, with Celery's workers, its beat and the executor as processes."""
    environment = {"DATABASE_URL": shared_servers.enter_context(migrated_postgres()), "REDIS_URL": broker.url}
    return shared_servers.enter_context(
        Server(tmp_path_factory.mktemp("production"), environment=environment)
    )


@pytest.fixture(params=["demo", "production"], ids=["embedded", "postgres-redis"])
def any_server(request, shared_servers):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def kubernetes(tmp_path_factory, shared_servers):
    """A real cluster of two nodes."""
    from tests.pods.cluster import Cluster

    return shared_servers.enter_context(Cluster(tmp_path_factory.mktemp("kubernetes")))


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    # The headless shell opens a tab for half the CPU time of the full browser.
    programs = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, programs)), None)
    require(path, "Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=quiet)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A fresh browser tab. An uncaught script error or a breach of the content policy fails the test."""
    context = chromium.new_context(viewport={"width": 1360, "height": 900})
    context.set_default_timeout(PATIENCE * 1000)
    page = context.new_page()
    errors = []
    page.on("pageerror", errors.append)
    page.on(
        "console", lambda message: "Content Security Policy" in message.text and errors.append(message.text)
    )
    yield page
    context.close()
    assert errors == []
