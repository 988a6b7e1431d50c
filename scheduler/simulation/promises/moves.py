"""What a plan does, judged against the stored gangs from which it was made."""

from collections.abc import Mapping
from math import inf

from scheduler.core.cycle import Move, Plan
from scheduler.core.evictions import Rule
from scheduler.core.setup import Setup
from scheduler.core.work import Gang
from scheduler.simulation.promises import rules
from scheduler.simulation.promises.broken import BrokenPromise
from scheduler.simulation.promises.layout import Layout
from scheduler.simulation.promises.search import Search


class Moves:
    def __init__(
        self,
        setup: Setup,
        layout: Layout,
        now: float,
        stored: Mapping[int, Gang],
        plan: Plan,
        *,
        are_cells_current: bool,
    ) -> None:
        self._are_cells_current = are_cells_current  # the stored ones are not, just after a change of quota
        self._setup, self._layout, self._now, self._plan = setup, layout, now, plan
        self._before = stored
        self._after = {**stored, **{move.after.id: move.after for move in plan.moves}}

    def check(self) -> None:
        for gang in self._plan.overdue:
            if gang.placed_at is None or self._now < gang.placed_at + (gang.max_runtime or inf):
                raise BrokenPromise(4, f"{gang.label} is stopped before its time limit")
        for move in self._plan.moves:
            if move.before != self._before.get(move.before.id):
                raise BrokenPromise(8, f"the scheduler's memory of {move.before.label} is not what is stored")
            if move.after.seats and _places(move.after) != _places(move.before):
                self._check_seats(move.before, move.after)
            if move.is_eviction or (move.cause and move.before.seats):
                self._check_lawful(move)
            if move.is_eviction and move.winner:
                self._check_needed(move.before, self._after[move.winner.id])

    def _check_seats(self, before: Gang, gang: Gang) -> None:
        setup, layout, skus = self._setup, self._layout, rules.skus_of(self._layout, gang)
        if not (before.is_queued or before.is_held):
            raise BrokenPromise(1, f"{gang.label} is moved while it runs")
        if gang.not_before > self._now or gang.is_borrowed not in gang.ways:
            raise BrokenPromise(2, f"{gang.label} starts too early, or in a way that it did not ask for")
        closed = rules.closed_nodes(setup, gang, self._now)
        for task, seat in zip(gang.tasks, gang.seats, strict=True):
            if seat.node in closed or rules.bad_gpus(setup, seat.node, self._now).intersection(seat.gpus):
                raise BrokenPromise(2, f"{gang.label} is placed on {seat}, which is out of service for it")
            node = layout.nodes[seat.node]
            if not rules.meets_constraints(task.need, node.labels) or node.sku != skus[task.need]:
                raise BrokenPromise(2, f"{gang.label} is placed on {seat.node}, which it does not accept")
        if skus not in rules.sku_choices(setup, layout, gang):
            raise BrokenPromise(2, f"{gang.label} is placed on a SKU that it does not accept")
        of_job = (each for each in self._after.values() if each.job_id == gang.job_id and not each.is_leaving)
        most = {task.need.role: task.need.spread.max_per for task in gang.tasks if task.need.spread}
        for (role, domain), count in rules.spread_counts(layout, of_job).items():
            if count > most.get(role, inf):
                raise BrokenPromise(2, f"{gang.label} has {count} tasks in {domain}")
        overdue = {gang.id, *(each.id for each in self._plan.overdue)}
        # Gangs that keep a hold from earlier were within the caps of that time.
        others = [each for each in self._after.values() if each.id not in overdue]
        if before.is_queued and not rules.is_within_caps(setup, layout, gang, skus, others):
            raise BrokenPromise(8, f"{gang.label} takes its owner over a cap")
        if gang.is_borrowed and not rules.is_within_borrowing_limit(setup, gang, skus, others):
            raise BrokenPromise(8, f"{gang.label} takes its VC over its borrowing limit")

    def _check_lawful(self, move: Move) -> None:
        victim, cause = move.before, move.cause
        if cause is None or not cause.figures:
            raise BrokenPromise(11, f"{victim.label} is evicted with no record of why")
        if cause.rule is Rule.HOLD:
            is_lawful = any(
                hold == cause.hold and hold.node == seat.node and hold.gpu in (None, *seat.gpus)
                and (victim.is_held or hold.empty_by - victim.grace <= self._now)
                for hold in self._setup.holds
                for seat in victim.seats
            )  # fmt: skip
        else:
            winner = cause.winner and self._after[cause.winner.id]
            if not winner or not (winner.seats or victim.is_held) or winner.is_borrowed or winner.is_leaving:
                raise BrokenPromise(4, f"{victim.label} gives way to a gang that gets no placement")
            # It may have lost its quota earlier in this plan.
            is_lawful = (move.is_eviction and move.after.is_borrowed) or (
                self._may_rebalance(victim, winner, cause.figures)
                if cause.rule is Rule.REBALANCE
                else rules.may_evict(self._setup, winner, victim)
            )
        if not is_lawful:
            raise BrokenPromise(4, f"{victim.label} may not be evicted under the rule {cause.rule}")

    def _may_rebalance(self, victim: Gang, winner: Gang, figures: Mapping[str, float]) -> bool:
        policy = self._setup.policy(winner.vc)
        return (
            policy.rebalances
            and (victim.vc, victim.priority_class) == (winner.vc, winner.priority_class)
            and victim.placed_at is not None
            and victim.placed_at + policy.min_run_seconds <= self._now
            and figures["dru"] >= policy.safe_dru_threshold
            and figures["dru"] - figures["winner_dru"] > policy.min_dru_diff - 1e-9
        )

    def _check_needed(self, victim: Gang, winner: Gang) -> None:
        """The winner must not fit anywhere with only its other victims gone."""
        setup, layout = self._setup, self._layout
        is_reclaim = self._after[victim.id].is_borrowed
        staying, leaving = self._around(winner, victim, is_reclaim)
        bindings = layout.bindings(setup, [*staying, *leaving])
        # A borrower is not spared at the price of an unused cell, which would cost the VC a shape.
        cells = {seat.cell for seat in winner.seats}
        may_open = (sum(layout.blocks[cell].leaves for cell in cells) & ~bindings.taken).bit_count()
        # Nor could it count on cells that others open or give back in this plan.
        before, after = (
            {s.cell for g in gangs.values() for s in g.seats} for gangs in (self._before, self._after)
        )
        cells |= before & after
        bindings.used[winner.vc] = [block for block in bindings.used[winner.vc] if block.id in cells]
        siblings = [gang for gang in (*staying, *leaving) if gang.job_id == winner.job_id]
        search = Search(setup, layout, self._now, staying, bindings)
        for skus in self._choices_open_to(winner):
            if found := search.finds(
                winner, skus, siblings, borrowing=False, may_open=may_open if is_reclaim else inf
            ):
                where = [block.id for block, _ in found if block]
                raise BrokenPromise(
                    4, f"{victim.label} could have been spared: {winner.label} fits in {where}"
                )

    def _choices_open_to(self, winner: Gang) -> list[rules.Skus]:
        taken, policy = rules.skus_of(self._layout, winner), self._setup.policy(winner.vc)
        if policy.caps or policy.queue_policy != "backfill":
            return [taken]
        # Without backfill it must leave a SKU's free room to those who wait for it.
        waiting = (gang for gang in self._before.values() if gang.is_queued and gang.vc == winner.vc)
        rivals = () if winner.backfill else (gang for gang in waiting if gang.job_id != winner.job_id)
        others = rules.choices_clear_of(self._setup, self._layout, winner, rivals)
        return [taken, *(skus for skus in others if skus != taken)]

    def _around(self, winner: Gang, spared: Gang, is_reclaim: bool) -> tuple[list[Gang], list[Gang]]:
        """Who stays and who leaves. The plan's order is unknown, so others count before and after it."""
        own = {move.before.id for move in self._plan.moves if move.winner and move.winner.id == winner.id}
        yielded = {move.before.id for move in self._plan.moves if move.cause}
        staying, leaving = list[Gang](), list[Gang]()
        for key, after in self._after.items():
            before = self._before[key]
            if before.seats and not self._are_cells_current:
                before = before.as_borrower()
            if key == spared.id:
                staying.append(after)
            elif key in own:
                (leaving if after.is_leaving or after.is_queued else staying).append(after)
            elif before.is_leaving:
                # The VC's own task may take longer to exit than a borrower, so it need not be waited for.
                (staying if is_reclaim and not after.is_borrowed else leaving).append(after)
            elif key == winner.id or not (before.seats or after.seats):
                continue
            elif _places(before) != _places(after):
                staying += [before, after]
            else:
                staying.append(before if after.is_borrowed and key in yielded else after)
        return staying, leaving


def _places(gang: Gang) -> list[object]:
    return [(seat.node, seat.gpus, seat.grants) for seat in gang.seats]
