from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from django.contrib import messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from portal.admin.holds import undo_label
from portal.admin.node_form import NodeForm
from portal.forms import page_of, posted, refusals_shown_on, search_text
from scheduler.core import claims
from scheduler.core.amounts import NOTHING, Amounts
from scheduler.core.states import OCCUPYING_PHASES
from scheduler.models import Cluster, Installation, Node, NodeHold, TaskAttempt
from scheduler.services import capacity, node_checks, setup
from scheduler.services.layout import NodePart, node_parts
from scheduler.services.outages import HoldState, Outage, outages_by_node

IN_SERVICE = "in-service"


@dataclass(slots=True)
class NodeRow:
    node: Node
    outages: Sequence[Outage]
    parts: list[NodePart] = field(default_factory=list)
    allocated: Amounts = NOTHING

    @property
    def total(self) -> Amounts:
        return Amounts.total(part.amounts for part in self.parts)

    @property
    def is_open(self) -> bool:
        return not any(each.closes_node for each in self.outages)


def node_list(request: HttpRequest) -> HttpResponse:
    text, state, outages = search_text(request), request.GET.get("state", ""), outages_by_node()
    page = page_of(request, search_nodes(text, state, outages))
    counts = Counter(state for found in outages.values() for state in {each.state for each in found})
    context = {
        "page": page,
        "rows": node_rows(list(page), outages),
        "search": text,
        "state": state,
        "states": [(IN_SERVICE, "In service"), *((s, f"{s.label} ({counts[s]})") for s in HoldState)],
        "health": capacity.cluster_health(),
        "tab": "nodes",
    }
    return render(request, "admin/nodes.html", context)


def edit_node(request: HttpRequest, pk: str) -> HttpResponse:
    node = get_object_or_404(Node, pk=pk)
    form = NodeForm(posted(request), initial={"max_tasks": node.max_tasks, "labels": node.labels})
    if Installation.objects.current().is_kubernetes:
        form.leave_labels_to_kubernetes()
    if form.is_valid():
        with refusals_shown_on(form):
            setup.configure_node(node, **{"labels": node.labels, **form.cleaned_data})
            messages.success(request, f"Node {node} is saved.")
            return redirect("admin:node", pk)
    (row,) = node_rows([node], outages_by_node([node.name]))
    standing = NodeHold.objects.standing()
    batches = standing.filter(batch__in={each.hold.batch for each in row.outages}).order_by()
    sizes = dict(batches.values_list("batch").annotate(Count("pk")))
    history = NodeHold.objects.filter(node=node.name).exclude(pk__in=standing).order_by("-pk")
    tasks = TaskAttempt.objects.filter(node=node.name, phase__in=OCCUPYING_PHASES)
    context = {
        "form": form,
        "row": row,
        "check": node_checks.check([(node.name, None)])[0],
        "holds": [(each, undo_label(each.hold), sizes.get(each.hold.batch, 1)) for each in row.outages],
        "tasks": tasks.select_related("job__owner", "job__vc").defer("job__config", "job__spec_document"),
        "page": page_of(request, history),
    }
    return render(request, "admin/node.html", context)


def search_nodes(text: str, state: str, outages: Mapping[str, list[Outage]]) -> QuerySet[Node]:
    with_reason = NodeHold.objects.standing().filter(reason__icontains=text).values("node")
    nodes = Node.objects.filter(Q(name__icontains=text) | Q(name__in=with_reason))
    every = [each for found in outages.values() for each in found]
    if state == IN_SERVICE:
        return nodes.exclude(name__in={each.hold.node for each in every if each.closes_node})
    if state in list(HoldState):
        return nodes.filter(name__in={each.hold.node for each in every if each.state == state})
    return nodes


def node_rows(nodes: Collection[Node], outages: Mapping[str, list[Outage]]) -> list[NodeRow]:
    rows = {node.name: NodeRow(node, outages.get(node.name, ())) for node in nodes}
    for part in node_parts(Cluster.objects.current()):
        if part.node in rows:
            rows[part.node].parts.append(part)
    live = TaskAttempt.objects.filter(phase__in=OCCUPYING_PHASES, node__in=rows)
    for name, held in live.values_list("node", "claims"):
        rows[name].allocated = rows[name].allocated.plus(claims.amounts(held))
    return list(rows.values())
