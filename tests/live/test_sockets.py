"""The websockets of a real server, used the way that the pages use them."""

import re
from contextlib import ExitStack

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from portal.live.guarded import BROKEN, DENIED
from portal.live.logs import FRAME_BYTES
from scheduler.logs.store import LogLimit, LogStore
from scheduler.services.log_search import WINDOW_LINES
from tests.live.visitor import PATIENCE, Visitor, next_message
from tests.support.job_files import job_file

JOB = "/jobs/socket_owner/counted/"
PAGE = f"{JOB}page/"
OUTPUT = "".join(f"{number}\n" for number in range(1, 50_001)).encode()


@pytest.fixture
def visitor(demo):
    with ExitStack() as cleanup:
        yield lambda username: Visitor(demo, username, cleanup)


@pytest.fixture(scope="module")
def log(demo):
    """The path of a finished log, in a VC that `socket_outsider` is not in."""
    demo.add_user("socket_owner", ["vision"])
    demo.add_user("socket_outsider")
    demo.submit(job_file("counted", "seq 50000", vc="vision"), "socket_owner")
    demo.wait_for_state("counted", "SUCCEEDED", "socket_owner")
    with ExitStack() as cleanup:
        page = Visitor(demo, "socket_owner", cleanup).http.get(JOB, params={"stream": "stdout"})
    return re.search(r'data-log-url="([^"]+)"', page.text)[1]


def next_frame(socket):
    socket.send("more")
    return next_message(socket)


def test_a_log_opens_at_its_tail(visitor, log):
    socket = visitor("socket_owner").open(log)
    start = next_message(socket)
    assert next_frame(socket) == OUTPUT[start["offset"] :]
    assert OUTPUT[start["offset"] :].count(b"\n") == WINDOW_LINES


def test_reconnecting_after_every_frame_misses_and_repeats_nothing(visitor, log):
    owner = visitor("socket_owner")
    received = b""
    while len(received) < len(OUTPUT):
        with owner.open(f"{log}?offset={len(received)}") as socket:
            assert next_message(socket) == {"type": "start", "offset": len(received), "size": len(OUTPUT)}
            frame = next_frame(socket)
        assert len(frame) <= FRAME_BYTES
        received += frame
    assert received == OUTPUT


@pytest.mark.parametrize("query", ["offset=99999999", "offset=-1", "before=x", "before=" + "9" * 30])
def test_a_bad_offset_stays_inside_the_log(visitor, log, query):
    assert 0 < next_message(visitor("socket_owner").open(f"{log}?{query}"))["offset"] <= len(OUTPUT)


def test_outsiders_and_strangers_are_refused(demo, visitor, log):
    demo.submit(job_file("own"), "socket_outsider")
    outsider, stranger = visitor("socket_outsider"), visitor(None)
    through_own_job = log.replace(JOB, "/jobs/socket_outsider/own/")
    attempts = [(outsider, path) for path in (JOB, PAGE, log, through_own_job)]
    for who, path in attempts + [(stranger, path) for path in ("/jobs/", JOB, PAGE, log)]:
        with pytest.raises(InvalidStatus, match="403"):
            who.open(path)


def test_a_change_reaches_the_list_and_the_job(demo, visitor, log):
    owner = visitor("socket_owner")
    job_list = owner.open("/jobs/")
    demo.submit(job_file("watched", "sleep 600", vc="vision"), "socket_owner")
    assert next_message(job_list) == {"type": "changed"}
    job = owner.open("/jobs/socket_owner/watched/")
    owner.post("/jobs/socket_owner/watched/stop/")
    assert next_message(job) == {"type": "changed"}


def test_a_deletion_reaches_the_list(demo, visitor, log):
    demo.submit(job_file("gone", vc="vision"), "socket_owner")
    demo.wait_for_state("gone", "SUCCEEDED", "socket_owner")
    job_list = visitor("socket_owner").open("/jobs/")
    demo.api("socket_owner").delete("/jobs/socket_owner~gone").raise_for_status()
    assert next_message(job_list) == {"type": "changed"}


def test_a_log_that_cannot_be_read_closes_its_socket(demo, visitor, log):
    uid = log.split("/")[-3]
    unreadable = LogStore(demo.data / "logs", LogLimit(2**20)).path(uid, "stderr")
    unreadable.unlink(missing_ok=True)
    unreadable.mkdir()
    socket = visitor("socket_owner").open(log.replace("stdout", "stderr") + "?offset=0")
    next_message(socket)
    with pytest.raises(ConnectionClosed) as closed:
        next_frame(socket)
    assert closed.value.rcvd.code == BROKEN


def test_open_sockets_close_on_sign_out_and_on_lost_rights(demo, visitor, log):
    demo.add_user("socket_colleague", ["vision"])
    owner, colleague = visitor("socket_owner"), visitor("socket_colleague")
    sockets = [owner.open("/jobs/")] + [
        who.open(path) for who in (owner, colleague) for path in (JOB, PAGE, log)
    ]
    owner.post("/logout/")
    admin = visitor("admin")
    found = admin.http.get("/admin/users/", params={"q": "socket_colleague"}).text
    assert admin.post(re.search(r"/admin/users/\d+/", found)[0], vcs="default").status_code == 302
    for socket in sockets:
        with pytest.raises(ConnectionClosed) as closed:
            for _ in range(10):
                socket.recv(PATIENCE)
        assert closed.value.rcvd.code == DENIED
