import pytest
from django.core.exceptions import ImproperlyConfigured

from portal import environment


@pytest.mark.parametrize("name", ["ROOST_PUBLIC_ULR", "ROOST_PUBLICURL", "roost_public_url"])
def test_a_misspelt_setting_gets_a_suggestion(monkeypatch, name):
    monkeypatch.setenv(name, "https://roost.example.org")
    with pytest.raises(ImproperlyConfigured, match="Did you mean ROOST_PUBLIC_URL"):
        environment.refuse_misspellings()


def test_a_pasted_list_is_read_and_a_secret_stays_as_it_is(monkeypatch):
    monkeypatch.setenv("ROOST_HOSTS", "\ufeffa.example.org;\xa0b\u2011c.example.org,\r")
    monkeypatch.setenv("ROOST_ADMIN_PASSWORD", " pass\u2011word\xa0")
    assert environment.names("ROOST_HOSTS") == ["a.example.org", "b-c.example.org"]
    assert environment.secret("ROOST_ADMIN_PASSWORD") == " pass\u2011word\xa0"
