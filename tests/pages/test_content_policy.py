import pytest


def policy_of(reply):
    directives = map(str.split, reply["Content-Security-Policy"].split(";"))
    return {name: sources for name, *sources in directives}


@pytest.mark.parametrize(
    "path", ["/", "/jobs/", "/admin/", "/no-such-page/", "/healthz", "/static/js/shell.js"]
)
def test_only_the_portals_own_files_may_run_or_load(world, client, path):
    client.force_login(world.alice)
    policy = policy_of(client.get(path))
    assert {source for sources in policy.values() for source in sources} == {"'none'", "'self'"}
    for name in ("default-src", "object-src", "base-uri", "frame-ancestors"):
        assert policy[name] == ["'none'"]
    assert policy["form-action"] == ["'self'"]


def test_signing_in_may_lead_on_to_a_notebook_and_nowhere_else(world, client):
    assert policy_of(client.get("/login/"))["form-action"] == ["'self'", "*.localhost:*"]
