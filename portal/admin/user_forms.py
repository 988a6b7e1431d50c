from typing import Any

from django import forms

from scheduler.models import VirtualCluster
from scheduler.services.accounts import PASSWORD_LENGTHS


def vc_choices() -> list[tuple[str, str]]:
    return list(VirtualCluster.objects.values_list("name", "name"))


def _password_field(label: str, help_text: str, **options: Any) -> forms.CharField:
    return forms.CharField(
        label=label,
        strip=False,
        min_length=PASSWORD_LENGTHS[0],
        max_length=PASSWORD_LENGTHS[-1],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=f"At least {PASSWORD_LENGTHS[0]} characters. {help_text}",
        **options,
    )


class UserForm(forms.Form):
    email = forms.EmailField(
        label="Mail address", required=False, max_length=254, help_text="Optional. Other users can see it."
    )
    vcs = forms.MultipleChoiceField(
        label="VCs",
        required=False,
        choices=vc_choices,
        widget=forms.CheckboxSelectMultiple,
        help_text="The user sees all jobs of these, and can submit to them. Their other groups may add VCs. "
        "Where tasks are bare processes, submitting takes an admin, or ROOST_TRUST_USERS=1.",
    )
    is_admin = forms.BooleanField(
        label="Admin",
        required=False,
        help_text="Admins can use every VC, see and stop every job, and change everything on these pages.",
    )


class NewUserForm(UserForm):
    field_order = ["username", "password"]

    username = forms.CharField(
        max_length=64,
        widget=forms.TextInput({"autocomplete": "off"}),
        help_text="Letters, digits, dots, hyphens and underscores. It cannot be changed later.",
    )
    password = _password_field(
        "Password", "Leave it empty to invite the user instead.", required=False, empty_value=None
    )


class PasswordResetForm(forms.Form):
    password = _password_field("New password", "This signs the user out. Application tokens keep working.")
