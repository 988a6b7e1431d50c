"""The buttons that act on one job or array from its page, and on the ticked rows of a list."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from portal.pages.access import viewer
from portal.pages.parameters import whole_number, whole_numbers
from scheduler.core.amounts import plural
from scheduler.models import Job, JobArray
from scheduler.services import bulk_actions, targets
from scheduler.services.bulk_actions import Action
from scheduler.services.errors import Refused
from scheduler.services.targets import Target

_REFUSALS_SHOWN = 5
_REPORTS = {
    Action.STOP: ("Told {} to stop.", "No job was stopped."),
    Action.ARCHIVE: ("Archived {}.", "No job was archived."),
    Action.RESTORE: ("Restored {}.", "No job was restored."),
    Action.DELETE: ("Deleted {}.", "No job was deleted."),
    Action.TAG: ("Tagged {}.", "No job got the tag."),
    Action.UNTAG: ("Took the tag from {}.", "No job lost the tag."),
}


@require_POST
def act_on_one(request: HttpRequest, username: str, name: str, action: str) -> HttpResponse:
    user = viewer(request)
    target = targets.find_target(user, f"{username}~{name}")
    if target is None:
        raise Http404
    if not target.may_be_stopped_by(user):
        raise PermissionDenied(f"Only the {targets.noun(target)}'s owner or an admin can do this.")
    if _apply(request, Action(action), [target]) and action == Action.DELETE:
        return redirect("jobs")
    return redirect("job", username, name)


@require_POST
def act_on_selected(request: HttpRequest, action: str) -> HttpResponse:
    visible = Job.objects.visible_to(viewer(request)).for_listing()

    def ticked(name: str) -> list[int]:
        return whole_numbers(request.POST.getlist(name))

    def arrays(ids: list[int]) -> list[JobArray]:
        return [job.array for job in visible.filter(array__in=ids, array_index=0) if job.array]

    _apply(request, Action(action), [*visible.filter(pk__in=ticked("job")), *arrays(ticked("array"))])
    origins = arrays([whole_number(request.POST.get("within")) or 0])
    where = ("job", [origins[0].owner.username, origins[0].name]) if origins else ("jobs", [])
    return redirect(reverse(where[0], args=where[1], query=request.GET))


def _apply(request: HttpRequest, action: Action, chosen: list[Target]) -> bool:
    tag, reason = request.POST.get("tag", "").strip(), request.POST.get("reason", "")
    try:
        result = bulk_actions.apply(viewer(request), action, chosen, tag=tag, reason=reason)
    except Refused as error:
        messages.error(request, str(error))
        return False
    for target, refusal in result.refused[:_REFUSALS_SHOWN]:
        messages.error(request, f"{target.name}: {refusal}")
    if (more := len(result.refused) - _REFUSALS_SHOWN) > 0:
        messages.error(request, f"And {more:,} more could not be changed.")
    done, nothing = _REPORTS[action]
    nouns = [targets.noun(target) for target in result.changed]
    if counts := [plural(nouns.count(noun), noun) for noun in ("job", "array") if noun in nouns]:
        messages.success(request, done.format(" and ".join(counts)))
    elif not result.refused:
        messages.info(request, nothing)
    return bool(counts)
