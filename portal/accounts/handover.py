"""Handing a login token to a program on the user's own machine, as OpenPAI's OIDC clients expect."""

import re
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from portal.content_policy import ANY_SITE, forms_may_lead_to
from portal.pages.access import viewer
from scheduler.services import tokens

_ON_LOOPBACK = re.compile(
    r"http://((?:localhost|127\.0\.0\.1|\[::1\]):[0-9]{1,5})(?:[/?][!-\"$-\[\]-~]{0,1000})?"
)


@never_cache
@forms_may_lead_to(*ANY_SITE)  # a policy cannot name [::1], and the program may send the browser on
def hand_over(request: HttpRequest) -> HttpResponse:
    """Only after a click, since any page or task could have sent the browser here."""
    target = request.GET.get("redirect_uri")
    if not target:
        return redirect("home")
    if not (match := _ON_LOOPBACK.fullmatch(target)):
        cause = "Roost hands tokens only to programs on your own computer, at http://localhost:PORT."
        return render(request, "accounts/refused.html", {"cause": cause}, status=400)
    if request.method != "POST":
        return render(request, "accounts/handover.html", {"listener": match[1]})
    user = viewer(request)
    token = tokens.issue_token(user, label=f"Program at {match[1]}")
    reply = {"user": user.username, "token": token, "admin": str(user.is_admin).lower()}
    if "from" in request.GET:
        reply["from"] = request.GET["from"][:500]
    return HttpResponseRedirect(f"{target}{'&' if '?' in target else '?'}{urlencode(reply)}")
