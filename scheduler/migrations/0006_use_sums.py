import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler", "0005_covering_indexes"),
    ]

    operations = [
        migrations.AlterField(
            model_name="reading",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="readings",
                to="scheduler.taskattempt",
            ),
        ),
        migrations.CreateModel(
            name="UseSum",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.BigIntegerField()),
                ("step", models.PositiveIntegerField()),
                ("sku", models.CharField(max_length=255)),
                ("held", models.FloatField()),
                ("measured", models.FloatField()),
                ("busy", models.FloatField()),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "vc",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduler.virtualcluster",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["at"], name="scheduler_u_at_c4babb_idx"),
                    models.Index(fields=["owner", "at"], name="scheduler_u_owner_i_698df9_idx"),
                ],
            },
        ),
    ]
