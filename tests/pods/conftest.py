import pytest

from tests.pods.driver import Driver


@pytest.fixture(scope="package")
def cluster(kubernetes):
    return kubernetes


@pytest.fixture(scope="package")
def registry(cluster):
    return cluster.registry


@pytest.fixture
def driver(cluster, tmp_path):
    driver = Driver(cluster, tmp_path)
    yield driver
    driver.executor.close()
    cluster.api.delete(cluster.api.path("pods"), gracePeriodSeconds=1)
