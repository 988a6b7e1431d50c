"""A cluster at rest, where the plan changes nothing: whoever still waits must have to."""

from collections.abc import Iterable, Sequence
from math import inf

from scheduler.core.cycle import Plan
from scheduler.core.setup import Setup
from scheduler.core.work import Gang
from scheduler.simulation.promises import rules
from scheduler.simulation.promises.broken import BrokenPromise
from scheduler.simulation.promises.layout import Layout
from scheduler.simulation.promises.search import Search

_PLAIN_REASONS = {"NoQuota", "WouldDelayAnother"}  # which have nothing to count


class Rest:
    def __init__(self, setup: Setup, layout: Layout, now: float, gangs: Iterable[Gang]) -> None:
        self._setup, self._layout, self._now = setup, layout, now
        gangs = list(gangs)
        self._seated = [gang for gang in gangs if not gang.is_queued]
        self.waiting = [gang for gang in gangs if gang.is_queued and gang.not_before <= now]
        self._bindings = layout.bindings(setup, self._seated)
        self._searches: dict[frozenset[int], Search] = {}

    def check(self, plan: Plan) -> None:
        for gang in self._seated:
            self._check_seated(gang)
        for gang in self.waiting:
            self._check_reasons(gang, plan)
            if self._waits_behind_its_owners_leader(gang):
                continue
            for borrowing in gang.ways:
                if where := self.placement(gang, borrowing, () if borrowing else self._may_yield_to(gang)):
                    is_idle = not (borrowing or self._bindings.used[gang.vc])
                    raise BrokenPromise(3 if is_idle else 2, f"{gang.label} waits, but fits on {where}")

    def placement(self, gang: Gang, borrowing: bool, ahead: Sequence[Gang] = ()) -> list[str]:
        """Where it could start, evicting what it may, on hardware that none of those ahead could use."""
        setup, layout, seated = self._setup, self._layout, self._seated
        staying = [g for g in seated if borrowing or not (g.is_leaving or rules.may_evict(setup, gang, g))]
        key = frozenset(each.id for each in staying)
        if key not in self._searches:
            self._searches[key] = Search(setup, layout, self._now, staying, self._bindings)
        siblings = [each for each in seated if each.job_id == gang.job_id]
        for skus in rules.choices_clear_of(setup, layout, gang, ahead):
            if borrowing and not rules.is_within_borrowing_limit(setup, gang, skus, seated):
                continue
            is_allowed = rules.is_within_caps(setup, layout, gang, skus, seated)
            if is_allowed and (found := self._searches[key].finds(gang, skus, siblings, borrowing=borrowing)):
                return [block.id if block else part.node for block, part in found]
        return []

    def _choices(self, gang: Gang) -> Iterable[rules.Skus]:
        return rules.sku_choices(self._setup, self._layout, gang)

    def _may_yield_to(self, gang: Gang) -> list[Gang]:
        """Under backfill nobody waits for order's sake, unless they refuse to be evicted for it."""
        if gang.backfill and self._setup.policy(gang.vc).queue_policy == "backfill":
            return []
        leads_since = self._leads_since(gang)
        return [
            rival
            for rival in self.waiting
            if rival.vc == gang.vc
            and rival is not gang
            and (rival.priority_class.rank, -self._leads_since(rival))
            >= (gang.priority_class.rank, -leads_since)
        ]

    def _waits_behind_its_owners_leader(self, gang: Gang) -> bool:
        """Room under a user's caps is kept for their job that has waited for maxWait."""
        return bool(self._setup.policy(gang.vc).caps_of(gang.user)) and any(
            (other.vc, other.user) == (gang.vc, gang.user)
            and other.job_id != gang.job_id
            and self._leads_since(other) < inf
            for other in self.waiting
        )

    def _leads_since(self, gang: Gang) -> float:
        if gang.first_since is None:
            return inf
        since = gang.first_since + self._setup.policy(gang.vc).max_wait_seconds
        return since if since <= self._now else inf

    def _check_seated(self, gang: Gang) -> None:
        nodes = {seat.node for seat in gang.seats}
        if gang.is_held and not any(
            seat.node in nodes for other in self._seated if other.is_leaving for seat in other.seats
        ):
            raise BrokenPromise(3, f"{gang.label} is still held, though nobody is leaving its nodes")
        if gang.is_held or gang.is_leaving:
            return
        if gang.placed_at is not None and gang.placed_at + (gang.max_runtime or inf) <= self._now:
            raise BrokenPromise(6, f"{gang.label} runs past its time limit")
        for hold in self._setup.holds:
            is_on_it = any(hold.node == seat.node and hold.gpu in (None, *seat.gpus) for seat in gang.seats)
            if is_on_it and hold.empty_by <= self._now < hold.ends_at:
                raise BrokenPromise(2, f"{gang.label} still runs on {hold.place}, which must be empty")

    def _check_reasons(self, gang: Gang, plan: Plan) -> None:
        reasons = dict(plan.reasons_of(gang))
        if not reasons:
            raise BrokenPromise(11, f"{gang.label} waits for no stated reason")
        if _PLAIN_REASONS.isdisjoint(reasons) and not any(map(str.isdigit, "".join(reasons.values()))):
            raise BrokenPromise(11, f"the reasons {list(reasons)} of {gang.label} have no numbers")
        setup, seated = self._setup, self._seated
        expected = {
            "Opportunistic": gang.ways == (True,),
            "BorrowingLimit": gang.ways[-1]
            and {rules.is_within_borrowing_limit(setup, gang, s, seated) for s in self._choices(gang)}
            == {False},
            "UserCap": "NoQuota" not in reasons
            and {rules.is_within_caps(setup, self._layout, gang, s, seated) for s in self._choices(gang)}
            == {False},
        }
        for code, applies in expected.items():
            if applies and code not in reasons:
                raise BrokenPromise(11, f"{gang.label} is not told of {code}, only of {list(reasons)}")
