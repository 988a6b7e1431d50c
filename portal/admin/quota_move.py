"""Moving cells from one VC to another, for good or until a deadline, and the advice that suggests it."""

from typing import cast

from django import forms
from django.contrib import messages
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from portal.admin.hold_form import moment_field
from portal.admin.review import ReviewedForm
from portal.fields import WholeNumberField
from portal.forms import posted, refusals_reported
from portal.pages.access import viewer
from scheduler.core.amounts import plural
from scheduler.core.holds import clock_time
from scheduler.models import Cluster, TimedMove, User
from scheduler.services import previews, quota_advice, quota_moves, setup, timed_moves
from scheduler.services.quota_advice import Advice
from scheduler.services.quota_moves import QuotaMove

_ADVICE_SECONDS = 300


def current_advice() -> list[Advice]:
    """It reads two weeks of attempts, and the attention page asks with every refresh."""
    key = f"quota-advice-{Cluster.objects.current().setup_version}"
    return cast(list[Advice], cache.get_or_set(key, quota_advice.unused_quotas, _ADVICE_SECONDS))


class MoveForm(ReviewedForm):
    is_always_reviewed = True

    def __init__(self, data: QueryDict | None, initial: QueryDict, author: User) -> None:
        super().__init__(data, initial=initial.dict())
        self.author = author
        current = setup.current_setup()
        vcs = [("", "Choose a VC"), *((name, name) for name in sorted(current.quotas))]
        self.owners = {
            path: {
                vc: quota.cells[path] for vc, quota in sorted(current.quotas.items()) if path in quota.cells
            }
            for path in sorted({path for quota in current.quotas.values() for path in quota.cells})
        }
        sizes = []
        for path in self.owners:
            chain, level = current.hardware.paths[path]
            sizes.append((path, f"{path} ({chain.leaves[level]} {chain.sku.name})"))
        self.fields.update(
            giver=forms.ChoiceField(
                label="From", choices=vcs, help_text="Jobs that no longer fit go on as borrowers."
            ),
            taker=forms.ChoiceField(label="To", choices=vcs, help_text="It can use them at once."),
            path=forms.ChoiceField(label="Type of cell", choices=sizes, help_text="Cells move whole."),
            cells=WholeNumberField(min_value=1, initial=1, help_text="At most as many as it owns."),
            ends_at=moment_field(
                "Until", "The cells then go back by themselves. Leave it empty to move them for good."
            ),
        )

    @property
    def move(self) -> QuotaMove:
        return QuotaMove(*(self.cleaned_data[name] for name in ("giver", "taker", "path", "cells")))

    @property
    def until(self) -> str:
        ends_at = self.cleaned_data["ends_at"]
        return clock_time(ends_at.timestamp()) if ends_at else ""

    @property
    def report(self) -> str:
        move = self.move
        cells, end = plural(move.cells, f"{move.path} cell"), self.until and f", until {self.until}"
        return f"Moved {cells} from VC {move.giver} to VC {move.taker}{end}."

    def holdings(self) -> list[tuple[str, list[str]]]:
        return [(path, [f"{vc}: {n}" for vc, n in owned.items()]) for path, owned in self.owners.items()]

    def quotas_after(self) -> list[tuple[str, int, int]]:
        """Of the two VCs, with the cells that each owns before and after."""
        move = self.move
        owned = self.owners[move.path]
        changes = (move.giver, -move.cells), (move.taker, move.cells)
        return [(vc, owned.get(vc, 0), owned.get(vc, 0) + change) for vc, change in changes]

    def preview(self) -> previews.Impact:
        if ends_at := self.cleaned_data["ends_at"]:
            timed_moves.check_end(ends_at)
        return previews.preview_quota_move(self.move)

    def save(self) -> None:
        if ends_at := self.cleaned_data["ends_at"]:
            timed_moves.move_until(self.author, self.move, ends_at)
        else:
            quota_moves.move_quota(self.move)


class RevertForm(ReviewedForm):
    is_always_reviewed = True
    report = ""  # once it is saved

    def __init__(self, data: QueryDict | None, timed: TimedMove) -> None:
        super().__init__(data)
        self.timed = timed

    def preview(self) -> previews.Impact:
        return previews.preview_quota_move(timed_moves.reverse_of(self.timed))

    def save(self) -> None:
        self.report = timed_moves.revert(self.timed)


def move_quota(request: HttpRequest) -> HttpResponse:
    form = MoveForm(posted(request), request.GET, viewer(request))
    if form.submit():
        messages.success(request, form.report)
        return redirect("admin:vcs")
    return render(request, "admin/quota_move.html", {"form": form, "moves": TimedMove.objects.all()})


def revert_move(request: HttpRequest, pk: str) -> HttpResponse:
    form = RevertForm(request.POST, get_object_or_404(TimedMove, pk=pk))  # a GET only previews
    if form.submit():
        messages.success(request, form.report)
        return redirect("admin:vcs")
    return render(request, "admin/quota_revert.html", {"form": form, "timed": form.timed})


@require_POST
def keep_move(request: HttpRequest, pk: str) -> HttpResponse:
    with refusals_reported(request):
        messages.success(request, timed_moves.keep(get_object_or_404(TimedMove, pk=pk)))
    return redirect("admin:vcs")
