import pytest
from pytest_django.asserts import assertContains, assertNotContains

from scheduler.formats.errors import FormatError
from scheduler.formats.secrets import collapse_secrets, secret_values
from scheduler.models import Token, User
from scheduler.services import accounts, jobs, named_secrets, ownership, ssh_keys
from scheduler.services.errors import Refused
from scheduler.services.stores import unseal_secrets

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINnqCQ0QVt7WEy4JRYDpihRkaCwGL1HU4S+E5fX0DJ1H"
FINGERPRINT = "SHA256:YDRPOBYLeYu48XgFyETlnsqsPjwcYGuX3PzmrMWIrqQ"  # from ssh-keygen -l
VALUE = "hf_3.10 010$x"
USE = "login <% $secrets.HF %>"


def test_a_key_is_the_same_on_the_page_in_the_api_and_in_the_extension(world, browser, api):
    client, caller = browser(world.alice), api(world.alice)
    client.post("/profile/ssh-keys/", {"value": f"\ufeff {KEY} my laptop\r\n"})
    (listed,) = caller.get("/ssh-keys")
    assert (listed["title"], listed["fingerprint"]) == ("my laptop", FINGERPRINT)
    assert caller.get("/users/alice")["extension"]["sshKeys"][0]["value"] == KEY
    assert caller.error("POST", "/ssh-keys", {"value": KEY}) == (409, "ConflictSshKeyError")
    assert api(world.bob).error("DELETE", f"/ssh-keys/{listed['id']}") == (404, "NoSshKeyError")
    caller.send("DELETE", f"/ssh-keys/{listed['id']}")
    assertNotContains(client.get("/profile/ssh-keys/"), "SHA256:")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("-----BEGIN OPENSSH PRIVATE KEY-----\nAAAAC3", "That is a private key"),
        (f'command="true" {KEY}', "A public key begins with"),
        (f"{KEY}\n{KEY}", "Give one key"),
        (KEY[:-8], "The key is damaged"),
    ],
)
def test_a_bad_key_is_refused_and_not_sent_back(world, browser, text, cause):
    reply = browser(world.alice).post("/profile/ssh-keys/", {"value": text})
    assertContains(reply, cause)
    assertNotContains(reply, "AAAAC3")
    with pytest.raises(Refused, match=cause):
        accounts.update_user(world.alice, edit_extension=lambda _: {"sshKeys": [{"value": text}]})
    assert ssh_keys.authorized_keys(world.alice) == []


def test_a_job_gets_only_the_secrets_that_it_names_and_nothing_shows_them(world, browser, api):
    client, caller = browser(world.alice), api(world.alice)
    assertNotContains(client.post("/profile/secrets/", {"name": "H F", "value": VALUE}), VALUE)
    client.post("/profile/secrets/", {"name": "HF", "value": f"{VALUE}\r\n"})
    caller.send("PUT", "/secrets/OTHER", {"value": "unrelated"})
    world.run("mine", USE)
    (launch,) = world.executor.launches.values()
    assert (f"login {VALUE}" in launch.script, launch.secret_values) == (True, (VALUE,))
    assert [each["name"] for each in caller.get("/secrets")] == ["HF", "OTHER"]
    assert VALUE not in str([*world.alice.named_secrets.values(), *world.alice.jobs.values()])
    assertNotContains(caller.send("GET", "/jobs/alice~mine/config"), VALUE)
    for page in ("/profile/secrets/", "/jobs/alice/mine/"):
        assertNotContains(client.get(page), VALUE)
    client.post("/profile/secrets/delete/", {"name": "HF"})
    assert caller.error("DELETE", "/secrets/HF") == (404, "NoSecretError")


def test_the_files_own_secret_wins_and_a_transfer_opens_none_of_the_heirs(world):
    named_secrets.store(world.alice, "HF", VALUE)
    world.submit("own", USE, secrets={"HF": "from-the-file"})
    ownership.transfer(world.admin, world.submit("given", USE, user=world.bob), world.alice)
    world.tick()
    assert {launch.secret_values for launch in world.executor.launches.values()} == {("from-the-file",), ()}


def test_a_clone_with_a_hidden_block_keeps_its_own_secrets_and_gets_named_ones_anew(world):
    named_secrets.store(world.alice, "HF", "revoked")
    job = world.submit("first", USE, secrets={"own": "from-the-file"})
    for name in ("second", "third"):
        named_secrets.store(world.alice, "HF", f"for-{name}")
        text = collapse_secrets(job.config).replace(job.name, name)
        job = jobs.submit(world.alice, text, cloned_from=job)
        assert set(secret_values(unseal_secrets(job.sealed_secrets))) == {"from-the-file", f"for-{name}"}


def test_a_secret_from_before_a_change_of_key_is_named(world, settings):
    named_secrets.store(world.alice, "HF", VALUE)
    settings.SECRET_KEY = "another key"
    with pytest.raises(Refused, match="Your secret HF was stored under another"):
        world.submit("late", USE)


def test_secrets_cannot_swell_a_script(world):
    named_secrets.store(world.alice, "HF", "x" * 60_000)
    with pytest.raises(FormatError, match="named secrets would add over"):
        world.submit("swollen", *[USE] * 10)


def test_a_token_is_kept_as_a_hash_and_listed_with_its_last_use(world, api):
    caller = api(world.alice)
    value = caller.send("POST", "/tokens/application", {"label": "ci"}).json()["token"]
    assert caller.get("/tokens")["details"][0]["usedAt"] is None
    api(token=value).get("/tokens/check")
    detail = caller.get("/tokens")["details"][0]
    assert (detail["label"], bool(detail["usedAt"])) == ("ci", True)
    assert value not in str(list(Token.objects.values()))
    assert api(token=detail["token"]).error("GET", "/tokens/check")[0] == 401


def test_editing_the_extension_keeps_a_key_that_was_added_meanwhile(world):
    ssh_keys.add_key(User.objects.get(username="alice"), KEY)
    accounts.update_user(world.alice, edit_extension=lambda old: old | {"theme": "dark"})
    assert User.objects.get(username="alice").extension.keys() == {"sshKeys", "theme"}
