from django.db import migrations

from scheduler.models.name_families import FamilyIndex

_FIELDS = [
    "name",
    "id",
    "priority_class",
    "archived_at",
    "vc",
    "state",
    "array_index",
    "array",
    "owner",
    "deleted_at",
]


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler", "0007_sum_stored_readings"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="job", index=FamilyIndex(fields=_FIELDS, name="job_by_family_of_name")
        ),
        # Or the planner would know nothing of the families until many jobs had changed.
        migrations.RunSQL("ANALYZE scheduler_job", migrations.RunSQL.noop),
    ]
