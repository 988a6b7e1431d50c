"""VCs, their quotas, and the settings of the whole cluster."""

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from portal.admin.vc_form import VcForm
from portal.cluster_map.shares import vc_shares
from portal.fields import setting_field
from portal.forms import posted, refusals_reported, refusals_shown_on
from scheduler.models import Cluster, TimedMove, VirtualCluster
from scheduler.services import capacity, setup


class ClusterForm(forms.Form):
    reclaim_grace_seconds = setting_field(Cluster, "reclaim_grace_seconds", label="Reclaim grace")
    reason_backoff_seconds = setting_field(Cluster, "reason_backoff_seconds", label="Wait reason backoff")


def vc_list(request: HttpRequest) -> HttpResponse:
    cluster = Cluster.objects.current()
    initial = {name: getattr(cluster, name) for name in ClusterForm.base_fields}
    form = ClusterForm(posted(request), initial=initial)
    if form.is_valid():
        with refusals_shown_on(form):
            setup.set_reclaim_grace(form.cleaned_data["reclaim_grace_seconds"])
            setup.set_reason_backoff(form.cleaned_data["reason_backoff_seconds"])
            messages.success(request, "The cluster's settings are saved.")
            return redirect("admin:vcs")
    vcs = list(
        VirtualCluster.objects.annotate(member_count=Count("groups__members", distinct=True)).order_by("name")
    )
    health = capacity.cluster_health()
    stocks = [(each.sku, each.total - each.owned, each.total) for each in health.capacities]
    context = {"vcs": vc_shares(vcs, cluster.hardware), "stocks": stocks, "health": health, "form": form}
    return render(request, "admin/vcs.html", {**context, "moves": TimedMove.objects.all()})


def edit_vc(request: HttpRequest, pk: str | None = None) -> HttpResponse:
    vc = get_object_or_404(VirtualCluster, pk=pk) if pk else VirtualCluster()
    form = VcForm(posted(request), vc, Cluster.objects.current().hardware)
    if form.submit():
        next_steps = "" if pk else " Its borrowing limit is under Scheduling, beside its caps and leads."
        messages.success(request, f"VC {vc} is saved. Its quota applies from now on.{next_steps}")
        return redirect("admin:vcs")
    return render(request, "admin/vc.html", {"form": form, "vc": vc if pk else None, "tab": "quota"})


@require_POST
def delete_vc(request: HttpRequest, pk: str) -> HttpResponse:
    vc = get_object_or_404(VirtualCluster, pk=pk)
    with refusals_reported(request):
        setup.delete_vc(vc)
        messages.success(request, f"VC {vc} is deleted.")
        return redirect("admin:vcs")
    return redirect("admin:vc", pk)
