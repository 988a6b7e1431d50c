import json

import pytest

from scheduler.models import User
from tests.support.job_files import job_file

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"


def assert_names(reply, field):
    assert (reply.status_code, reply.json()["code"]) == (400, "InvalidParametersError")
    assert reply.json()["message"].startswith(f"{field}:")


def test_a_bad_query_names_its_parameter(world, api):
    alice = api(world.alice)
    for query in [
        "offset=-1",
        f"offset={10**30}",
        f"offset={'9' * 5000}",
        "limit=50001",
        "limit=many",
        "keyword=a%00b",
        "username=%00",
        f"vc={'a,' * 1000}",
        "withTotalCount=perhaps",
    ]:
        assert_names(alice.send("GET", f"/jobs?{query}"), query.partition("=")[0])
    assert_names(alice.send("GET", "/cluster/sku-types?vc=%00"), "vc")
    assert_names(alice.send("GET", "/jobs/alice~a%00"), "job")
    assert alice.get("/jobs?keyword=%ff%fe&offset=2147483647&format=xml") == []


def test_a_bad_value_names_its_key(world, api):
    admin = api(world.admin)
    for key, value in [
        ("username", 7),
        ("username", "a b"),
        ("username", "a\0"),
        ("username", None),
        ("password", "short"),
        ("password", "\ud800 lone half"),
        ("password", ["a list"]),
        ("email", "no address"),
        ("admin", {}),
        ("virtualCluster", "default"),
        ("virtualCluster", [["default"]]),
        ("virtualCluster", ["nowhere"]),
        ("extension", []),
        ("extension", {"a\0": 1}),
        ("extension", {"a": [float("nan")]}),
        ("extension", {"a": "x" * 100_000}),
        ("extension", json.loads('{"a":' * 50 + "1" + "}" * 50)),
        ("surprise", 1),
    ]:
        body = json.dumps({"username": "dave", "password": "long enough", key: value})
        assert_names(admin.send("POST", "/users", body), key)


@pytest.mark.parametrize(
    ("body", "content_type", "field"),
    [
        (b"{", JSON, "body"),
        (b"[]", JSON, "body"),
        (b"\xff\xfe", JSON, "body"),
        (b"[" * 100_000, JSON, "body"),
        (b'{"\\ud800": 1}', JSON, "?"),
        (b"username=%ff", FORM, "body"),
        (b"username=a&username=b", FORM, "username"),
        (b"{}", f"{JSON}; charset=utf-16", "username"),
        (b"<a/>", "text/xml", "Content-Type"),
        (b"", JSON, "username"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_an_unreadable_body_is_a_400(api, body, content_type, field):
    assert_names(api().send("POST", "/tokens", body, content_type), field)


def test_a_misspelt_key_or_parameter_gets_a_suggestion(world, api):
    admin = api(world.admin)
    assert "Did you mean username?" in admin.refusal("POST", "/users", {"usrname": "dave"})
    assert "Did you mean username?" in admin.refusal("GET", "/jobs?user_name=alice")
    assert "Did you mean dryRun?" in admin.refusal("PUT", "/cluster/file?dryRnu=true")
    assert admin.get("/jobs?v=1&anything=else") == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_that_windows_has_saved_is_read(world, api, encoding):
    body = json.dumps({"username": "dave", "password": "l\xe4nger genug"}, ensure_ascii=False, indent=1)
    api(world.admin).do("POST", "/users", body.replace("\n", "\r\n").encode(encoding), 201)
    assert User.objects.get(username="dave").check_password("l\xe4nger genug")


def test_an_impossible_number_in_a_path_is_no_such_job(world, api):
    world.run("train")
    alice = api(world.alice)
    for number in ("1", "-1", "x", "²", "9" * 5000):
        for path in (
            f"/attempts/{number}",
            f"/attempts/0/taskRoles/main/taskIndex/{number}/attempts",
            f"/attempts/0/taskRoles/main/taskIndex/0/attempts/{number}/logs",
        ):
            assert alice.error("GET", f"/jobs/alice~train{path}") == (404, "NoJobError")


def test_a_refused_submission_has_openpais_code(world, api):
    world.submit("taken")
    alice = api(world.alice)
    for text, expected in [
        ("a: [", (400, "InvalidProtocolError")),
        (b"\xff\0", (400, "InvalidProtocolError")),
        ("", (400, "InvalidProtocolError")),
        (job_file("huge", gpus=9), (400, "InvalidProtocolError")),
        (job_file("elsewhere", vc="vision"), (403, "ForbiddenUserError")),
        (job_file("nowhere", vc="nowhere"), (403, "ForbiddenUserError")),
        (job_file("stored", extras={"storages": [{"name": "nfs"}]}), (404, "NoStorageError")),
        (job_file("taken"), (409, "ConflictJobError")),
    ]:
        assert alice.error("POST", "/jobs", text, "text/yaml") == expected


def test_a_bad_job_file_is_answered_with_line_and_field(world, api):
    text = job_file("typo", retries="twice")
    reply = api(world.alice).send("POST", "/jobs", text, "text/yaml").json()
    assert [(each["line"], each["field"]) for each in reply["problems"]] == [(4, "jobRetryCount")]
    assert reply["message"].startswith("Line 4: jobRetryCount")
