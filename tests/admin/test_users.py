from django.test import Client

from scheduler.models import Group, User, VirtualCluster
from scheduler.services.tokens import find_token, issue_token
from tests.support.server import PASSWORD


def test_a_new_user_gets_exactly_the_ticked_vcs(as_admin):
    as_admin.post("/admin/users/new/", {"username": "dave", "password": PASSWORD, "vcs": ["vision"]})
    dave = User.objects.get(username="dave")
    assert ([vc.name for vc in dave.usable_vcs()], dave.check_password(PASSWORD)) == (["vision"], True)


def test_a_bad_new_user_is_an_error_at_the_field(as_admin):
    for field, value in [
        ("username", "Alice"),
        ("username", "<i>"),
        ("password", "short"),
        ("vcs", ["none"]),
    ]:
        reply = as_admin.post("/admin/users/new/", {"username": "dave", "password": PASSWORD, field: value})
        assert list(reply.context["form"].errors) == [field]
        assert "<i>" not in reply.text and PASSWORD not in reply.text


def test_editing_sets_address_vcs_and_the_admin_flag(world, as_admin):
    url = f"/admin/users/{world.bob.pk}/"
    as_admin.post(url, {"email": "bob@example.org", "is_admin": "on"})
    assert User.objects.get(email="bob@example.org").is_admin
    as_admin.post(url, {"vcs": ["vision"]})
    assert [vc.name for vc in User.objects.get(username="bob").usable_vcs()] == ["vision"]


def test_a_save_does_not_give_for_good_what_another_group_lends(world, as_admin):
    lender = Group.objects.create(name="ops", is_admin=True)
    lender.vcs.add(VirtualCluster.objects.get(name="vision"))
    lender.members.add(world.bob)
    url = f"/admin/users/{world.bob.pk}/"
    as_admin.post(url, {**as_admin.get(url).context["form"].initial, "email": "bob@example.org"})
    lender.members.clear()
    bob = User.objects.get(email="bob@example.org")
    assert (bob.is_admin, [vc.name for vc in bob.usable_vcs()]) == (False, ["default"])


def test_the_last_admin_cannot_be_demoted_or_deactivated(world, as_admin):
    url = f"/admin/users/{world.admin.pk}/"
    for path in (url, f"{url}deactivate/"):
        assert "without an active admin" in as_admin.post(path, follow=True).text


def test_a_reset_password_signs_the_user_out_but_not_the_admin(world, as_admin):
    bob = Client()
    bob.force_login(world.bob)
    assert "at least 6" in as_admin.post(f"/admin/users/{world.bob.pk}/password/", {"password": "x"}).text
    for user in (world.bob, world.admin):
        as_admin.post(f"/admin/users/{user.pk}/password/", {"password": "another one"})
    assert (bob.get("/cluster/").status_code, as_admin.get("/cluster/").status_code) == (302, 200)
    assert bob.login(username="bob", password="another one")


def test_a_deactivated_user_is_locked_out_until_activated(world, as_admin):
    token = issue_token(world.bob, is_application=True)
    as_admin.post(f"/admin/users/{world.bob.pk}/deactivate/")
    assert not Client().login(username="bob", password=PASSWORD)
    as_admin.post(f"/admin/users/{world.bob.pk}/activate/")
    assert Client().login(username="bob", password=PASSWORD)
    assert find_token(token) is None


def test_the_list_searches_and_pages_in_a_few_queries(as_admin, django_assert_max_num_queries):
    User.objects.bulk_create(User(username=f"student{number:02}") for number in range(60))
    with django_assert_max_num_queries(12):
        assert len(as_admin.get("/admin/users/?q=STUDENT").context["rows"]) == 50
    rows = as_admin.get("/admin/users/?q=STUDENT&page=2").context["rows"]
    assert [user.username for user, _, _ in rows] == [f"student{number}" for number in range(50, 60)]
