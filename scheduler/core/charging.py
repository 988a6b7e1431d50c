"""Charging tasks to their VC's cells where they already sit: on loading, and to promote a borrower."""

from collections.abc import Iterable, Iterator

from scheduler.core.cells import Cell, Host, share_of
from scheduler.core.cluster import Cluster
from scheduler.core.fitting import has_room_for, lies_in
from scheduler.core.pools import Pool
from scheduler.core.states import Phase
from scheduler.core.work import Gang, Seat, Task


def load(cluster: Cluster, gangs: Iterable[Gang]) -> None:
    """Put stored gangs in the cluster. What no longer fits its VC borrows, and an invalid hold is let go.

    Higher classes and earlier starts go first, so they are the ones that keep their guarantee.
    """
    for gang in sorted(gangs, key=lambda g: (g.is_held, -g.rank, g.placed_at or 0, g.id)):
        fitted: Gang | None = gang
        if not (gang.is_queued or gang.is_borrowed):
            fitted = charged_in_place(cluster, gang)
        if gang.is_held and (fitted != gang or not _can_still_be_had(cluster, gang)):
            fitted = gang.in_phase(Phase.QUEUED)
        fitted = fitted or gang.as_borrower()
        cluster.put(fitted)
        if fitted is not gang and fitted != gang:
            cluster.misfits[gang.id] = gang


def unload(cluster: Cluster, job_ids: Iterable[int]) -> None:
    for job_id in job_ids:
        for gang_id in list(cluster.by_job.get(job_id, ())):
            cluster.drop(gang_id)
            cluster.misfits.pop(gang_id, None)


def reload(cluster: Cluster, job_ids: Iterable[int], gangs: Iterable[Gang]) -> None:
    """Replace these jobs' gangs with the stored ones. After a plan was stored, most are alike already."""
    stored: dict[int, dict[int, Gang]] = {job_id: {} for job_id in job_ids}
    for gang in gangs:
        stored[gang.job_id][gang.id] = gang
    differing = [
        job_id
        for job_id, own in stored.items()
        if own != cluster.by_job.get(job_id) or not cluster.misfits.keys().isdisjoint(own)
    ]
    unload(cluster, differing)
    load(cluster, [gang for job_id in differing for gang in stored[job_id].values()])


def charged_in_place(cluster: Cluster, gang: Gang) -> Gang | None:
    """The gang with every task in a cell of its VC and none moved, or None. The cluster is left as it was."""
    if len(gang.tasks) == 1 and (seat := gang.tasks[0].seat):  # no other task must be tried beside it
        if not (cell := _cell_for(cluster, gang.vc, gang.tasks[0], seat)):
            return None
        return gang if cell.id == seat.cell else gang.seated([seat._replace(cell=cell.id)])
    charged: list[Task] = []
    for task in gang.tasks:
        cell = task.seat and _cell_for(cluster, gang.vc, task, task.seat)
        if not (cell and task.seat):
            break
        charged.append(task._replace(seat=task.seat._replace(cell=cell.id, ports=())))
        cluster.enter(gang, charged[-1]._replace(id=-task.id), +1)
    for task in reversed(charged):
        cluster.enter(gang, task._replace(id=-task.id), -1)
    if len(charged) < len(gang.tasks):
        return None
    pairs = zip(gang.tasks, charged, strict=True)
    return gang.seated(old.seat._replace(cell=new.seat.cell) for old, new in pairs if old.seat and new.seat)


def _cell_for(cluster: Cluster, vc: str, task: Task, seat: Seat) -> Cell | None:
    host = cluster.host_of(seat)
    pool = host and cluster.pool_of(vc, task.need, host)
    if not (host and pool):
        return None
    for cell in _cells_to_try(cluster, pool, host, seat):
        if host not in cell.hosts or not set(seat.gpus).issubset(cell.gpus or host.cell.gpus):
            continue
        if seat.grants and cell.level < host.cell.level and not lies_in(host, cell, seat):
            continue
        if cell in pool.bound:
            ledger = pool.bound[cell][host].ledger
            # A stored charge may overlap with tasks that are on their way out; a new one may not.
            room = ledger.capacity.minus(ledger.planned) if cell.id == seat.cell else ledger.free
            if room.covers(task.need.amounts) or (cell.id == seat.cell and task.phase is Phase.STOPPING):
                return cell
        elif (
            pool.unbound[seat.chain, cell.level] > 0
            and share_of(host, cell.leaves).covers(task.need.amounts)
            and cluster.buddies[seat.chain].can_bind(cell)
        ):
            return cell
    return None


def _cells_to_try(cluster: Cluster, pool: Pool, host: Host, seat: Seat) -> Iterator[Cell]:
    if stored := cluster.tree.cells.get(seat.cell):
        yield stored
    yield from (bin.owned for bin in cluster.owned_bins[host] if bin.pool is pool and bin.owned)
    if any(pool.unbound.values()):
        yield from sorted([*host.cell.downwards(), *host.cell.upwards()], key=lambda cell: cell.level)


def _can_still_be_had(cluster: Cluster, held: Gang) -> bool:
    for task in held.tasks:
        host = task.seat and cluster.host_of(task.seat)
        if not host:
            return False
        if not host.ledger.capacity.minus(host.ledger.planned).covers(task.need.amounts):
            return False
        if not task.need.is_plain:  # its devices may have left the inventory
            here = [seat for seat in held.seats if cluster.host_of(seat) is host]
            if not has_room_for(host, (), here):
                return False
    return True
