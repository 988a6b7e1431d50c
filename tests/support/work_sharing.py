"""How `pytest -n` deals the tests to its workers: those that share a slow fixture stay together."""

from contextlib import ExitStack

import pytest

_FOLDERS_WITH_OWN_PARTS = {"containers", "cli", "storage", "plugins", "accounts"}
# The longest start first, so that short ones even out the end.
_FIRST = [
    "kubernetes",
    "servers",
    "browser",
    "walks",
    "production",
    "faults",
    "containers",
    "system",
    "cli",
    "storage",
    "plugins",
    "simulation",
    "rights",
    "monitoring",
    "api",
]
_SERVERS = pytest.StashKey[ExitStack]()


@pytest.fixture(scope="session")
def shared_servers(pytestconfig):
    """The servers that several folders use. Even idle they cost CPU, so a worker ends them early."""
    with ExitStack() as stack:
        pytestconfig.stash[_SERVERS] = stack
        yield stack


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    try:
        return (yield)
    finally:
        servers = item.config.stash.get(_SERVERS, None)
        if servers and hasattr(item.config, "workerinput") and nextitem and _group(nextitem) != _group(item):
            servers.close()


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    if not hasattr(config, "workerinput"):
        return (yield)
    for test in items:
        test.add_marker(pytest.mark.xdist_group(_group(test)))
    result = yield
    items.sort(key=_rank)
    return result


def _group(test):
    folder = test.path.parent.name
    parameters = test.callspec.params.values() if hasattr(test, "callspec") else ()
    if "kubernetes" in test.fixturenames or (folder == "walks" and "kubernetes" in parameters):
        return "kubernetes"
    if "shared_servers" in test.fixturenames:
        return "servers"
    return folder if folder in _FOLDERS_WITH_OWN_PARTS else f"{folder}.{test.path.stem}"


def _rank(test):
    name = _group(test).partition(".")[0]
    return _FIRST.index(name) if name in _FIRST else len(_FIRST)
