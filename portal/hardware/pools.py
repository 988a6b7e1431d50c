from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from portal.forms import posted, refusals_reported, refusals_shown_on
from portal.hardware.forms import PoolForm, PoolSizeForm
from scheduler.models import ElasticPool, Installation, VirtualCluster
from scheduler.services import hardware


def create_pool(request: HttpRequest) -> HttpResponse:
    if not Installation.objects.current().is_kubernetes:
        raise Http404("Elastic pools need Kubernetes.")
    form = PoolForm(posted(request), initial={"vc": "default"})
    if form.is_valid():
        with refusals_shown_on(form):
            pool = form.save()
            messages.success(request, f"Pool {pool} is ready for jobs that ask for {form.leaf.name}.")
            return redirect("hardware:overview")
    return render(request, "hardware/pool.html", {"form": form})


def resize_pool(request: HttpRequest, pk: str) -> HttpResponse:
    pool = get_object_or_404(ElasticPool, pk=pk)
    form = PoolSizeForm(posted(request), initial=pool_settings(pool))
    if form.is_valid():
        with refusals_shown_on(form):
            form.resize(pool)
            messages.success(request, f"Pool {pool} is saved.")
            return redirect("hardware:overview")
    return render(request, "hardware/pool.html", {"form": form, "pool": pool})


@require_POST
def delete_pool(request: HttpRequest, pk: str) -> HttpResponse:
    pool = get_object_or_404(ElasticPool, pk=pk)
    with refusals_reported(request):
        hardware.delete_pool(pool)
        messages.success(request, f"Pool {pool} is deleted.")
        return redirect("hardware:overview")
    return redirect("hardware:pool", pk)


def pool_settings(pool: ElasticPool) -> dict[str, object]:
    owned = {
        vc.name: cells for vc in VirtualCluster.objects.all() if (cells := vc.cells.get(pool.shape.node_type))
    }
    return {
        "minimum": pool.minimum,
        "maximum": pool.maximum,
        "vc": max(owned, key=owned.__getitem__, default=""),
    }
