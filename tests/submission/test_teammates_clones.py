"""A clone of someone else's job gives them no way to the cloner's secrets."""

from scheduler.services import jobs, named_secrets, ownership
from scheduler.services.plugins import credentials_of
from scheduler.services.tokens import issue_token
from tests.api.conftest import Caller
from tests.plugins.bench import plugin, with_plugins

KEY = credentials_of("any").job_key.public
FILE = with_plugins(
    "job", [plugin("ssh", userssh={"type": "custom", "value": KEY})], "use <% $secrets.hub %>"
)
WARNING = "Its commands get your named secret"


def test_the_form_drops_their_ssh_key_and_names_the_secrets(world, open_form):
    for user in (world.alice, world.bob):
        named_secrets.store(user, "hub", f"token-of-{user}")
    original = jobs.submit(world.alice, FILE)
    for user, is_own in ((world.alice, True), (world.bob, False)):
        form = open_form(user, clone_of=original)
        assert (WARNING in form.html) != is_own
        (hook,) = form.submit().spec.roles[0].start_hooks
        assert (hook.builtin, KEY in hook.script) == ("ssh", is_own)


def copy_for(user, key):
    return Caller(issue_token(user)).get(f"/jobs/{key}/copy")


def test_the_file_that_the_command_starts_from_does_the_same(world):
    jobs.submit(world.alice, FILE)
    own, others = (copy_for(user, "alice~job") for user in (world.alice, world.bob))
    assert ("userssh" in own["protocol"], own["namedSecrets"]) == (True, [])
    assert ("userssh" in others["protocol"], others["namedSecrets"]) == (False, ["hub"])


def test_a_job_that_was_transferred_to_you_counts_as_someone_elses(world, open_form):
    job = ownership.transfer(world.admin, jobs.submit(world.alice, FILE), world.bob)
    assert "userssh" not in copy_for(world.bob, "bob~job")["protocol"]
    assert "userssh" not in open_form(world.bob, clone_of=job).export()
