from django.contrib.auth.views import LogoutView
from django.urls import include, path, re_path

from portal.accounts import handover, inbox, keys, members, profile, sign_in, sign_on
from portal.admin import invitations, user_import
from portal.admin import sign_on as admin_sign_on
from portal.admin.access import ID, admin_urls

_VC = "(?P<name>[A-Za-z0-9_]+)"
_FOR_ADMINS = admin_urls(
    {
        "import": ("import/", user_import.import_users),
        "invitations": ("invitations/", invitations.invitation_list),
        "invitation-file": (r"invitations\.csv", invitations.invitation_file),
        "sign-on": ("sign-on/", admin_sign_on.edit_mapping),
        "disconnect": (f"{ID}/disconnect/", admin_sign_on.disconnect),
    }
)

urlpatterns = [
    path("login/", sign_in.SignIn.as_view(), name="login"),
    path("login/sign-on/", sign_on.start, name="sign-on"),
    path("login/sign-on/return/", sign_on.come_back, name="sign-on-return"),
    path("login/program/", handover.hand_over, name="handover"),
    path("invitation/", sign_in.invitation, name="invitation"),
    path("logout/", LogoutView.as_view(next_page="login"), name="logout"),
    path("logout/confirm/", sign_in.confirm_sign_out, name="logout-confirm"),
    path("profile/", profile.profile, name="profile"),
    path("profile/email/", profile.change_email, name="profile-email"),
    path("profile/notifications/", profile.subscribe, name="profile-notifications"),
    path("profile/password/", profile.change_password, name="profile-password"),
    path("profile/connect/", profile.connect, name="profile-connect"),
    path("profile/tokens/", keys.token_list, name="profile-tokens"),
    path("profile/tokens/<int:token_id>/revoke/", keys.revoke_token, name="profile-token-revoke"),
    path("profile/ssh-keys/", keys.ssh_key_list, name="profile-ssh-keys"),
    path("profile/ssh-keys/remove/", keys.remove_ssh_key, name="profile-ssh-key-remove"),
    path("profile/secrets/", keys.secret_list, name="profile-secrets"),
    path("profile/secrets/delete/", keys.delete_secret, name="profile-secret-delete"),
    path("notifications/", inbox.inbox, name="notifications"),
    path("notifications/read/", inbox.mark_read, name="notifications-read"),
    path("access/", members.access, name="access"),
    re_path(f"^access/{_VC}/withdraw/$", members.withdraw_request, name="access-withdraw"),
    re_path(f"^vcs/{_VC}/members/$", members.member_list, name="members"),
    re_path(f"^vcs/{_VC}/members/(?P<username>[A-Za-z0-9_.-]+)/$", members.change_member, name="member"),
    path("admin/users/", include((_FOR_ADMINS, "people"))),
]
