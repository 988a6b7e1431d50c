"""On a test server's PYTHONPATH. A real hash takes a third of a second, for each user and each sign-in."""

from django.conf import global_settings

global_settings.PASSWORD_HASHERS.insert(0, "django.contrib.auth.hashers.MD5PasswordHasher")
