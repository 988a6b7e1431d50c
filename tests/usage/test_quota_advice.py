import html
import re

import pytest

from scheduler.core.effects import Outcome
from scheduler.models import AuditEntry, VirtualCluster
from scheduler.services import jobs
from scheduler.services.quota_advice import unused_quotas
from scheduler.services.quota_moves import QuotaMove, move_quota
from scheduler.services.reports import note_quotas
from tests.admin.reviews import consent, outcomes

DAY = 24 * 3600
MOVE = {"giver": "default", "taker": "vision", "path": "V100-NODE", "cells": 1}


@pytest.fixture
def queued(world, today):
    """Vision's one V100 node is full, and a second job waits for it."""
    world.run("running", gpus=8, vc="vision", sku="V100", user=world.carol)
    return world.run("queued", gpus=8, vc="vision", sku="V100", user=world.carol)


def v100_nodes():
    return [vc.cells.get("V100-NODE", 0) for vc in VirtualCluster.objects.all()]


def test_only_whole_cells_above_the_peak_are_offered_and_only_after_three_days(world, wait, queued):
    brief = world.run("brief", gpus=3)
    wait(60)
    world.end(brief)
    wait(2 * DAY)
    assert unused_quotas() == []
    wait(DAY)
    (advice,) = unused_quotas()  # nobody waits for vision's idle T4s
    assert (advice.move, advice.owned_gpus, advice.peak_gpus) == (QuotaMove(**MOVE), 16, 3)
    assert advice.waited_gpu_hours == pytest.approx(8 * 72, abs=1)


def test_a_peak_counts_for_two_weeks(world, wait, queued):
    full = world.run("full", gpus=8, instances=2)
    wait(60)
    world.end(full)
    wait(13 * DAY)
    assert unused_quotas() == []
    wait(2 * DAY)
    assert [advice.move.cells for advice in unused_quotas()] == [2]


def test_a_job_that_gave_up_has_waited_but_one_that_only_borrows_has_not(world, wait, queued):
    jobs.stop(world.carol, queued)
    world.submit("hopeful", gpus=8, vc="vision", sku="V100", user=world.carol, priority="oppo")
    wait(4 * DAY)
    assert unused_quotas() == []
    patient = world.submit("patient", gpus=8, vc="vision", sku="V100", user=world.carol)
    wait(2 * 3600)
    jobs.stop(world.carol, patient)
    wait(DAY)
    assert [advice.waited_gpu_hours for advice in unused_quotas()] == [pytest.approx(16)]


def test_waits_from_before_a_move_do_not_ask_for_another(world, wait, queued):
    wait(4 * DAY)
    move_quota(QuotaMove(**MOVE))
    assert unused_quotas() == []
    note_quotas()
    world.tick()
    wait(4 * DAY)
    assert world.state(queued) == "RUNNING"
    assert unused_quotas() == []


def test_the_offered_move_is_adjusted_previewed_and_confirmed(world, wait, queued, client):
    wait(4 * DAY)
    client.force_login(world.carol)
    assert "Unused quota" not in client.get("/usage/").text
    client.force_login(world.admin)
    for path in ("/admin/attention/", "/usage/"):
        offer = html.unescape(re.search(r'href="([^"]*)">Move 16 GPUs', client.get(path).text)[1])
    assert client.get(offer).context["form"]["cells"].value() == "2"
    preview = client.post("/admin/vcs/move/", MOVE)
    assert outcomes(preview) == {"queued": Outcome.STARTS}
    assert "goes from 2 to 1" in preview.text
    client.post("/admin/vcs/move/", {**MOVE, "cells": 2, **consent(preview)})
    assert (v100_nodes(), AuditEntry.objects.count()) == ([2, 1], 0)
    client.post("/admin/vcs/move/", {**MOVE, **consent(preview)})
    assert v100_nodes() == [1, 2]
    assert AuditEntry.objects.get().summary == "Moved 1 V100-NODE cell from VC default to VC vision."
    assert "Unused quota" not in client.get("/usage/").text


def test_an_impossible_move_is_refused_at_its_field(as_admin):
    for change, field, cause in (
        ({"cells": 3}, "cells", "owns 2 cells"),
        ({"path": "T4-NODE"}, "cells", "owns 0 cells"),
        ({"taker": "default"}, "taker", "two different"),
        ({"giver": "nobody"}, "giver", "valid choice"),
    ):
        assert cause in as_admin.post("/admin/vcs/move/", MOVE | change).context["form"].errors[field][0]
    assert v100_nodes() == [2, 1]
