import django.db.models.deletion
from django.db import migrations, models

import scheduler.core.states
import scheduler.models.attempts


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler", "0003_list_orders"),
    ]

    operations = [
        migrations.CreateModel(
            name="JobRevision",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="revised",
                        serialize=False,
                        to="scheduler.job",
                    ),
                ),
                ("number", models.PositiveBigIntegerField()),
            ],
        ),
        migrations.RemoveField(
            model_name="job",
            name="revision",
        ),
        migrations.AlterField(
            model_name="event",
            name="task_attempt",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="scheduler.taskattempt",
            ),
        ),
        migrations.AlterField(
            model_name="jobattempt",
            name="uid",
            field=models.CharField(default=scheduler.models.attempts.new_uid, max_length=32),
        ),
        migrations.AlterField(
            model_name="taskattempt",
            name="phase",
            field=models.CharField(default=scheduler.core.states.Phase["QUEUED"], max_length=10),
        ),
        migrations.AlterField(
            model_name="taskattempt",
            name="uid",
            field=models.CharField(default=scheduler.models.attempts.new_uid, max_length=32),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("task_attempt__isnull", False)),
                fields=["task_attempt"],
                name="event_by_task",
            ),
        ),
        migrations.AddIndex(
            model_name="taskattempt",
            index=models.Index(fields=["phase"], name="task_attempt_by_phase"),
        ),
        migrations.AddConstraint(
            model_name="jobattempt",
            constraint=models.UniqueConstraint(fields=("uid",), name="one_job_attempt_per_uid"),
        ),
        migrations.AddConstraint(
            model_name="taskattempt",
            constraint=models.UniqueConstraint(fields=("uid",), name="one_task_attempt_per_uid"),
        ),
    ]
