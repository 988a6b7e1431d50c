"""Real OpenPAI jobs and HiveD files, where a checkout has them beside it. They are only read."""

import json
from pathlib import Path

import pytest

from scheduler.formats.cluster import parse_cluster
from scheduler.formats.errors import FormatError
from scheduler.formats.job import parse_job
from scheduler.formats.stored import dump_spec, load_spec
from scheduler.formats.stored_hardware import dump_hardware, load_hardware

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "corpus"
JOBS = sorted(CORPUS.glob("openpai-jobs/*.yaml"))
CLUSTERS = sorted(CORPUS.glob("hived-configs/*.yaml"))

pytestmark = pytest.mark.skipif(not JOBS, reason="there is no ../shared/corpus")


@pytest.mark.parametrize("path", JOBS, ids=lambda path: path.stem)
def test_job_gets_the_verdict_and_scripts_of_openpai(path):
    expected = json.loads((path.parent / "expected.json").read_text())[path.name]
    if not expected["valid"]:
        with pytest.raises(FormatError, match="does not exist"):
            parse_job(path.read_bytes())
        return
    spec = parse_job(path.read_bytes()).spec
    assert {role.name: role.script for role in spec.roles} == expected["scripts"]
    assert load_spec(json.loads(json.dumps(dump_spec(spec)))) == spec


@pytest.mark.parametrize("path", CLUSTERS, ids=lambda path: path.stem)
def test_cluster_loads_and_survives_storage(path):
    cluster = parse_cluster(path.read_bytes())
    assert cluster.quotas
    assert load_hardware(json.loads(json.dumps(dump_hardware(cluster.hardware)))) == cluster.hardware
