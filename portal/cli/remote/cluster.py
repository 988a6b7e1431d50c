"""`roost cluster` and `roost usage`."""

from datetime import datetime

import click

from portal.cli.remote import output
from portal.cli.remote.base import Command, Group, complete_vc, json_option, print_listing
from roost import Client
from roost.connection import route
from scheduler.formats.durations import roughly

_GROUPINGS = ("day", "vc", "user", "sku")
_HOURS = ("owned", "allocated", "borrowed", "used", "idle", "lost", "unmet")
_DAY = click.DateTime(["%Y-%m-%d"])


@click.group(cls=Group, invoke_without_command=True)
@json_option
@click.pass_context
def cluster(context: click.Context, as_json: bool) -> None:
    """Show each VC's GPUs. Free ones can be had now, or within the borrowers' grace period."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"as_json": as_json}}
        return None
    client = Client()
    vcs = client.call("GET", "/virtual-clusters")
    if as_json:
        return output.print_json(vcs)
    own, rows = client.call("GET", route("users", client.username))["virtualCluster"], []
    for name, vc in vcs.items():
        quota, healthy, used = (vc[f"resources{kind}"]["gpu"] for kind in ("Total", "Guaranteed", "Used"))
        skus = list(client.call("GET", "/cluster/sku-types", vc=name)) if name in own else None
        rows.append([name, name in own, quota, quota - healthy or None, used, max(0, healthy - used), skus])
    return output.print_table(["VC", "Yours", "GPUs", "Out of service", "Used", "Free", "SKUs"], rows)


@cluster.command()
@json_option
def nodes(as_json: bool) -> None:
    """Show each node's GPUs."""
    found = Client().call("GET", "/virtual-clusters", nodes="")
    if as_json:
        return output.print_json(found)
    columns = {"Node": "name", "GPUs": "gpuTotal", "Used": "gpuUsed", "Free": "gpuAvailable"}
    return output.print_records([{"name": name, **node} for name, node in found.items()], columns)


@cluster.command()
@click.option("--vc", shell_complete=complete_vc, help="Only those that this VC owns.")
@json_option
def skus(vc: str | None, as_json: bool) -> None:
    """Show the kinds of GPU, with the CPUs and memory that come with each."""
    found = Client().call("GET", "/cluster/sku-types", vc=vc)
    if as_json:
        return output.print_json(found)
    rows = [
        [name, sku["gpu"], sku["cpu"], f"{round(sku['memory'] / 1024, 1):g} GiB"]
        for name, sku in found.items()
    ]
    return output.print_table(["SKU", "GPUs", "CPUs", "Memory"], rows, "There are none.")


@cluster.command()
@json_option
def storages(as_json: bool) -> None:
    """Show the storages that your jobs can mount."""
    reply = Client().call("GET", "/storages")
    if as_json:
        return output.print_json(reply)
    columns = {
        "Storage": "name",
        "Type": "type",
        "Path": "mountPath",
        "Read-only": "readOnly",
        "About": "description",
    }
    return output.print_records(reply["storages"], columns, "You have none.")


@cluster.command()
@json_option
def profiles(as_json: bool) -> None:
    """Show the device profiles, with those of your VCs that can meet each."""
    print_listing(
        as_json, "/device-profiles", {"Profile": "name", "VCs": "virtualClusters", "About": "description"}
    )


@cluster.command()
@click.argument("vc", shell_complete=complete_vc)
@json_option
def shares(vc: str, as_json: bool) -> None:
    """Show what each user of a VC holds, against their share and cap."""
    columns = {
        "User": "username",
        "GPUs": "held.gpu",
        "Share": "share.gpu",
        "Cap": "cap.gpu",
        "DRU": "dru",
        "Running": "runningJobs",
        "Waiting": "waitingJobs",
        "Next place": "nextPlaceInLine",
    }
    print_listing(as_json, route("virtual-clusters", vc, "standings"), columns, "Nobody has jobs there.")


@click.command(cls=Command)
@click.option("--by", type=click.Choice([*_GROUPINGS, "all"]), default="vc", show_default=True)
@click.option("--vc", shell_complete=complete_vc, help="Only this VC.")
@click.option("--from", "first", type=_DAY, metavar="YYYY-MM-DD", help="In UTC.  [default: 29 days ago]")
@click.option("--to", "last", type=_DAY, metavar="YYYY-MM-DD", help="[default: today]")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
def usage(
    by: str, vc: str | None, first: datetime | None, last: datetime | None, as_csv: bool, as_json: bool
) -> None:
    """Report the GPU-hours of your VCs. Lost ones ended in a preemption, and unmet ones were waited for."""
    query = {"by": by, "vc": vc, "first": first and first.date(), "last": last and last.date()}
    report = Client().call("GET", "/usage.csv" if as_csv else "/usage", **query)
    if as_csv:
        return click.echo(report, nl=False)
    if as_json:
        return output.print_json(report)
    names = _GROUPINGS if by == "all" else (by,)
    columns = {name: name for name in names} | {kind: f"{kind}GpuHours" for kind in _HOURS}
    columns |= {"Starts": "starts", "Median wait": "wait"}
    rows = [*report["data"], {names[0]: "Total", **report["total"]}]
    for row in rows:
        row["wait"] = None if row["medianWaitSeconds"] is None else roughly(row["medianWaitSeconds"])
    output.note(f"GPU-hours from {report['first']} to {report['last']}{', simulated' * report['simulated']}.")
    return output.print_records(rows, columns)
