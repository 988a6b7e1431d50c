"""Any form of the portal gets these from the project's form renderer and from `portal.fields`."""

import pytest
from django import forms

from portal.accounts.forms import EmailForm, NewPasswordForm, SecretForm, TokenForm
from portal.fields import setting_field
from scheduler.models import VirtualCluster


class Settings(forms.Form):
    max_considered = setting_field(VirtualCluster, "max_considered")
    scaleback = setting_field(VirtualCluster, "scaleback")
    max_wait_seconds = setting_field(VirtualCluster, "max_wait_seconds")


def cleaned(form):
    assert form.is_valid(), form.errors
    return form.cleaned_data


def test_a_line_loses_what_cannot_be_seen_and_a_name_its_lookalikes():
    assert cleaned(EmailForm({"email": "\u202aann\uff20example.org\u202c\xa0"})) == {
        "email": "ann@example.org"
    }
    assert cleaned(TokenForm({"label": "ci\u2011bot\u200b"})) == {"label": "ci-bot"}
    assert cleaned(TokenForm({"label": "Ann\u2019s\xa0laptop"})) == {"label": "Ann\u2019s laptop"}
    assert TokenForm({"label": "\u200b"}).errors == {"label": ["This field is required."]}


def test_passwords_and_secrets_stay_as_typed():
    typed = "\xa0p\u2013\uff11\u200bword "
    assert cleaned(NewPasswordForm({"password": typed, "repeated": typed}))["password"] == typed
    secret = cleaned(SecretForm({"name": "KEY", "value": "\ufeffa\u2013\xa0b\r\nc\u200b\r\n"}))
    assert secret["value"] == "a\u2013\xa0b\nc"


def test_settings_are_read_as_people_type_them():
    form = Settings(
        {"max_considered": " 1,000\xa0", "scaleback": "\uff10,9", "max_wait_seconds": "1.5 Hours"}
    )
    assert cleaned(form) == {"max_considered": 1000, "scaleback": 0.9, "max_wait_seconds": 5400}


@pytest.mark.parametrize(
    ("typed", "cause"), [("1.000", "thousands or decimals"), ("1,5", "whole number"), ("0", "greater than")]
)
def test_a_bad_number_names_its_cause_and_stays_in_its_field(typed, cause):
    form = Settings({"max_considered": typed})
    assert cause in form.errors["max_considered"][0]
    assert f'type="text" name="max_considered" value="{typed}"' in str(form["max_considered"])
