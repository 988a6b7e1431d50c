from django.urls import reverse
from django.utils import timezone

from portal.admin.urls import urlpatterns
from scheduler.core.holds import HoldKind
from scheduler.models import (
    AlertRule,
    AuditEntry,
    Node,
    NodeHold,
    TimedMove,
    UserLimit,
    VirtualCluster,
    Webhook,
)
from scheduler.services import holds


def every_url(world):
    vc = VirtualCluster.objects.first()
    (hold,) = holds.place(world.admin, holds.HoldRequest(HoldKind.CORDON, ["t1"], "fan"))
    limit, _ = UserLimit.objects.get_or_create(vc=vc, cap_gpus=4)
    rows = {"vc": vc, "user": world.bob, "node": Node.objects.first(), "hold": hold, "limit": limit}
    rows["rule"], _ = AlertRule.objects.get_or_create(name="idle", condition="idle", duration_seconds=60)
    rows["alert"] = rows["rule"].alerts.first() or rows["rule"].alerts.create(job=world.run("asleep"))
    rows["webhook"], _ = Webhook.objects.get_or_create(name="chat", host="127.0.0.1")
    move = {
        "giver": vc.name,
        "taker": vc.name,
        "path": next(iter(vc.cells)),
        "cells": 1,
        "taker_own_cells": 0,
    }
    rows["quota"], _ = TimedMove.objects.get_or_create(**move, defaults={"ends_at": timezone.now()})
    keys = {"batch": hold.batch, **{kind: row.pk for kind, row in rows.items()}}
    for pattern in urlpatterns:
        ids = [keys[pattern.name.partition("-")[0]]] if pattern.pattern.regex.groups else []
        yield reverse(f"admin:{pattern.name}", args=ids)


def test_every_route_turns_away_all_but_admins(world, client):
    for url in every_url(world):
        assert client.get(url).url == client.post(url).url == f"{reverse('login')}?next={url}"
    client.force_login(world.alice)
    for url in every_url(world):
        assert (client.get(url).status_code, client.post(url).status_code) == (403, 403), url


def test_every_field_has_help_and_a_get_changes_nothing(world, as_admin):
    for url in every_url(world):
        reply = as_admin.get(url, follow=True)
        is_action = url.endswith(("delete/", "activate/", "password/", "wake/", "disarm/", "test/", "keep/"))
        assert reply.status_code == (405 if is_action else 200), url
        form = reply.context and reply.context.get("form")
        unexplained = {field.name for field in form or () if not (field.help_text or field.is_hidden)}
        assert unexplained <= {"prod_users"}, url
    assert NodeHold.objects.standing().count() == UserLimit.objects.count() == 1
    assert not AuditEntry.objects.exists()
    assert not AlertRule.objects.get().is_armed


def test_odd_ids_and_searches_are_no_error(as_admin):
    for kind in ("vcs", "users", "nodes", "rules", "webhooks", "audit", "attention"):
        for number in ("999999", "9" * 18, "9" * 30):
            assert as_admin.get(f"/admin/{kind}/{number}/").status_code == 404
        assert (
            as_admin.get(f"/admin/{kind}/?q=%00%ff&state=%00&actor=%00&rule=%00&page={'9' * 30}").status_code
            == 200
        )
