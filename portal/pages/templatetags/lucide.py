"""Lucide's own tag, remembered: it would copy and write out an icon's XML each time it is shown."""

from functools import lru_cache

from django import template
from lucide.templatetags.lucide import lucide

register = template.Library()
register.simple_tag(lru_cache(maxsize=1024)(lucide), name="lucide")
