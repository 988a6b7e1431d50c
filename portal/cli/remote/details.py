"""The fields of `roost status` that each take a request of their own."""

from datetime import datetime
from http import HTTPStatus

from portal.cli.remote import output
from roost import ApiError, Array, Client, Job
from roost.connection import route
from roost.records import Json


def report(client: Client, found: Job | Array) -> dict[str, object]:
    used = client.call("GET", route("jobs", found.key, "report"))
    hours = used["gpuHoursText"] if used["gpuHours"] else None
    return {"Output": used["output"], "GPU-hours": hours, "Sizing": used["advice"]}


def warnings(client: Client, found: Job | Array) -> dict[str, object]:
    alerts = client.call("GET", route("jobs", found.key, "alerts"))
    name = found.name if found.owner == client.username else found.key
    return {"Warning": [output.Coloured(_warning(alert, name), "yellow") for alert in alerts]}


def ways_in(client: Client, found: Job | Array) -> dict[str, object]:
    try:
        ways = client.call("GET", route("jobs", found.key, "connections"))["connections"]
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:  # they are open to its owner alone
            raise
        return {}
    lines = (f"{way['service']}: {way['problem'] or way.get('url') or way['command']}" for way in ways)
    return {"Connect": list(lines)}


def _warning(alert: Json, name: str) -> str:
    text = f"{alert['rule']}: {alert['message']}"
    if alert["actsAt"] and not alert["snoozedUntil"]:
        when = output.since(datetime.fromisoformat(alert["actsAt"]))
        text += f" The rule acts {when}. `roost keep {name}` puts that off."
    return text
