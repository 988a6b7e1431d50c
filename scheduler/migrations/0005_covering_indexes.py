from collections.abc import Iterator

import django.db.models.deletion
from django.db import migrations, models

from scheduler.models.substring_index import SubstringIndex

_SIFTED = ["archived_at", "vc", "state", "array_index", "array", "owner", "deleted_at"]
_ORDERS = {
    "time": ["submitted_at"],
    "owner": ["owner", "submitted_at"],
    "vc": ["vc", "submitted_at"],
    "state": ["state", "submitted_at"],
    "name": ["name"],
    "class": ["priority_class"],
    "gpus": ["gpu_count"],
    "tasks": ["task_count"],
    "retries": ["retries"],
    "end": ["ended_at"],
}
_FORMER = {"job_in_order_of_time": "job_newest"}


def _indexes() -> Iterator[models.Index]:
    yield SubstringIndex(fields=["name"], name="job_by_part_of_name")
    yield models.Index(
        fields=["owner", "vc", "archived_at", "state", "deleted_at"], name="job_by_owner_and_vc"
    )
    for order, columns in _ORDERS.items():
        rest = [column for column in _SIFTED if column not in columns]
        names = ["name"] if order in ("time", "owner", "vc") else []
        yield models.Index(fields=[*columns, "id", *rest, *names], name=f"job_in_order_of_{order}")


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler", "0004_lighter_writes"),
    ]

    operations = [
        *(
            migrations.RemoveIndex(model_name="job", name=_FORMER.get(each.name, each.name))
            for each in _indexes()
        ),
        *(migrations.AddIndex(model_name="job", index=index) for index in _indexes()),
        # Or the planner would know nothing of the keyword index until many jobs had changed.
        migrations.RunSQL("ANALYZE scheduler_job", migrations.RunSQL.noop),
        migrations.AlterField(
            model_name="jobchange",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="scheduler.job",
            ),
        ),
        migrations.AlterField(
            model_name="jobrevision",
            name="job",
            field=models.OneToOneField(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="revised",
                serialize=False,
                to="scheduler.job",
            ),
        ),
    ]
