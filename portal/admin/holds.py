"""Listing, placing, changing and lifting holds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from django.contrib import messages
from django.db.models import Max, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from portal.admin.hold_form import WORDINGS, AmendmentForm, HoldForm
from portal.admin.review import ReviewedForm
from portal.forms import page_of, posted
from portal.pages.access import viewer
from scheduler.core.holds import HoldKind
from scheduler.core.phrases import some_of
from scheduler.models import Node, NodeHold
from scheduler.services import capacity, holds, node_checks
from scheduler.services.outages import Outage, outages_by_node, outages_of

_LISTED_HOLDS = 12  # of one batch, and of the nodes that stay out


@dataclass(frozen=True, slots=True)
class Batch:
    """Holds that were placed together, and so share kind, reason, author and times."""

    outages: Sequence[tuple[Outage, int | None]]  # with the node's id, unless it has left the cluster

    @property
    def first(self) -> Outage:
        return self.outages[0][0]

    @property
    def listed(self) -> Sequence[tuple[Outage, int | None]]:
        return self.outages[:_LISTED_HOLDS]

    @property
    def unlisted(self) -> int:
        return len(self.outages) - len(self.listed)

    @property
    def undo(self) -> str:
        return undo_label(self.first.hold)


def undo_label(hold: NodeHold) -> str:
    return "Cancel the booking" if hold.is_booked else WORDINGS[HoldKind(hold.kind)].undo


def hold_list(request: HttpRequest) -> HttpResponse:
    standing = NodeHold.objects.standing()
    page = page_of(request, standing.values("batch").annotate(newest=Max("pk")).order_by("-newest"))
    members: dict[str, list[tuple[Outage, int | None]]] = {row["batch"]: [] for row in page}
    shown = standing.filter(batch__in=members)
    node_ids = dict(Node.objects.filter(name__in=shown.values("node")).values_list("name", "pk"))
    for outage in outages_of(shown):
        members[outage.hold.batch].append((outage, node_ids.get(outage.hold.node)))
    batches = [Batch(outages) for outages in members.values() if outages]
    context = {"page": page, "batches": batches, "health": capacity.cluster_health(), "tab": "holds"}
    return render(request, "admin/holds.html", context)


def place_hold(request: HttpRequest) -> HttpResponse:
    """The address names the kind and the nodes on offer, so they stay while the form is corrected."""
    chosen = set(request.GET.getlist("nodes"))
    nodes = [name for name in Node.objects.values_list("name", flat=True) if name in chosen]
    kind = next((each for each in HoldKind if each == request.GET.get("kind")), None)
    if not (nodes and kind):
        messages.warning(request, "Tick the nodes first, then choose what to do with them.")
        return redirect("admin:nodes")
    form = HoldForm(posted(request), viewer(request), kind, nodes)
    if form.submit():
        messages.success(request, report_of(WORDINGS[kind].done, form.placed))
        return redirect("admin:holds")
    return _form_page(request, form, WORDINGS[kind].action, WORDINGS[kind].summary, "admin:nodes")


def change_holds(request: HttpRequest, **key: str) -> HttpResponse:
    """`key` has one hold's `pk`, or a `batch`."""
    if not (chosen := _standing(request, key)):
        return redirect("admin:holds")
    form = AmendmentForm(posted(request), chosen)
    if form.submit():
        messages.success(request, report_of("Changed the hold on", form.changed))
        return redirect("admin:holds")
    summary = f"On {_places(chosen)}. If its deadline moves, the owners of the jobs there are told."
    return _form_page(request, form, f"Change the {chosen[0].kind}", summary, "admin:holds")


def lift_holds(request: HttpRequest, **key: str) -> HttpResponse:
    """A GET shows the health check, and what would return to service and what would not."""
    if not (chosen := _standing(request, key)):
        return redirect("admin:holds")
    held = list(chosen)
    first, lifted, nodes = held[0], {hold.pk for hold in held}, sorted({hold.node for hold in held})
    if request.method == "POST":
        node_checks.resume(viewer(request), chosen, despite_failures="despite_failures" in request.POST)
    others = outages_by_node(nodes)
    staying = [each for node in nodes for each in others.get(node, ()) if each.hold.pk not in lifted]
    closed = {each.hold.node for each in staying if each.closes_node}
    if request.method == "POST":
        returned = [node for node in nodes if node not in closed]
        in_service = f" In service: {some_of(returned)}." if returned else ""
        messages.success(request, report_of_lifting(held) + in_service)
        _warn_of(request, [each for each in staying if not each.hold.is_booked])
        return redirect("admin:holds")
    checks = sorted(node_checks.check_held(chosen), key=lambda each: not each.faults)
    closed |= {each.node for each in checks if each.faults and each.gpu is None}
    context = {
        "hold": first,
        "action": undo_label(first),
        "places": _places(chosen),
        "checks": checks,
        "failed": sum(bool(each.faults) for each in checks),
        "returning": [node for node in nodes if node not in closed],
        "staying": staying,
    }
    return render(request, "admin/hold_lift.html", context)


def report_of(deed: str, placed: Sequence[NodeHold]) -> str:
    """Such as "Booked maintenance on n1, from ... until ...: New driver"."""
    (outage,) = outages_of(placed[:1])
    is_timed = outage.hold.is_booked or outage.hold.ends_at
    return f"{deed} {_places(placed)}{f', {outage.period}' if is_timed else ''}: {outage.hold.reason}"


def report_of_lifting(lifted: Sequence[NodeHold]) -> str:
    return f"Lifted “{lifted[0].reason}” from {some_of(sorted({hold.node for hold in lifted}))}."


def _form_page(request: HttpRequest, form: ReviewedForm, title: str, summary: str, back: str) -> HttpResponse:
    context = {"form": form, "title": title, "summary": summary, "back": back, "now": timezone.now()}
    return render(request, "admin/hold.html", context)


def _places(rows: Iterable[NodeHold]) -> str:
    return some_of([row.hold.place for row in rows])


def _standing(request: HttpRequest, key: Mapping[str, str]) -> QuerySet[NodeHold]:
    """Those that an admin may change or lift. If there are none, the next page says why."""
    if not NodeHold.objects.filter(**key).exists():
        raise Http404
    standing = NodeHold.objects.standing().filter(**key)
    if not (chosen := standing.filter(source="")):
        messages.warning(request, holds.LIFTED_BY_ROOST if standing else holds.ALREADY_OVER)
    return chosen


def _warn_of(request: HttpRequest, staying: Sequence[Outage]) -> None:
    for each in staying[:_LISTED_HOLDS]:
        hold = each.hold
        messages.warning(
            request, f"{hold.hold.place} stays out. {each.state.label}: {hold.reason} (by {hold.author})."
        )
    if len(staying) > _LISTED_HOLDS:
        messages.warning(request, f"{len(staying) - _LISTED_HOLDS} more holds stay on these nodes.")
