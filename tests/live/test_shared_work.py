"""What a web process does once for all its open pages."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from portal.live import roll_call, turns
from portal.live.jobs import JobSocket
from portal.live.signs import Signs
from scheduler.models import Group, Job
from scheduler.services import accounts, announce

LOSSES = {
    "expiry": lambda world: Session.objects.update(expire_date=timezone.now()),
    "password": lambda world: (world.bob.set_password("another"), world.bob.save()),
    "deactivation": lambda world: accounts.update_user(world.bob, is_active=False),
    "membership": lambda world: world.bob.groups.clear(),
    "group's VCs": lambda world: Group.objects.get(name="default").vcs.clear(),
    "transfer": lambda world: Job.objects.update(owner=world.carol),
    "deletion": lambda world: Job.objects.update(deleted_at=timezone.now()),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_three_queries_notice_whatever_may_cost_sockets_their_rights(
    world, client, loss, django_assert_num_queries
):
    client.force_login(world.bob)
    job, key = world.submit("watched"), client.session.session_key
    members = [roll_call.Member(key, world.bob.pk, job.pk, print) for _ in range(100)]
    with django_assert_num_queries(3):
        before, _ = roll_call.read_grounds(members)
    world.tick()
    assert roll_call.read_grounds(members)[0] == before
    LOSSES[loss](world)
    assert roll_call.read_grounds(members)[0][0] != before[0]


def test_a_lost_hint_is_made_up_for_and_a_heard_one_is_not_repeated():
    socket, signs = JobSocket(), Signs(1, None, None, None, (), ())
    socket.hear({1})
    socket.changed.clear()
    socket.saw_signs(signs)
    socket.saw_signs(signs)
    assert not socket.changed.is_set()
    socket.saw_signs(signs._replace(revision=2))
    assert socket.changed.is_set()


def test_a_commit_sends_one_message_however_many_jobs_it_changes(
    db, settings, django_capture_on_commit_callbacks
):
    layer, settings.IS_EMBEDDED = mock.AsyncMock(), False
    with mock.patch.object(announce, "get_channel_layer", lambda: layer):
        with django_capture_on_commit_callbacks(execute=True):
            announce.jobs_changed(range(5000))
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), announce.hint_loop()).result()
    assert [len(call.args[1]["jobs"]) for call in layer.group_send.await_args_list] == [5000]


def test_refreshes_wait_their_turn_while_a_person_does_not():
    entered = []

    async def crowd():
        may_answer = asyncio.Event()

        async def answer(scope, receive, send):
            entered.append((await receive())["who"])
            await may_answer.wait()
            await send({})

        async def ask(who, headers):
            never_reads = asyncio.Event().wait
            await app(
                {"headers": headers}, mock.AsyncMock(return_value={"who": who}), lambda _: never_reads()
            )

        async def settled():
            for _ in range(50):
                await asyncio.sleep(0)
            return list(entered)

        app = turns.refreshes_in_turn(answer)
        requests = [ask("page", [(b"x-live-refresh", b"1")]) for _ in range(10)] + [ask("person", [])]
        asking = asyncio.gather(*requests)
        assert await settled() == ["page"] * turns.AT_ONCE + ["person"]
        may_answer.set()
        assert len(await settled()) == 11
        asking.cancel()

    with ThreadPoolExecutor() as thread:  # Playwright may have left a loop running in this one
        thread.submit(asyncio.run, crowd()).result()
