from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler", "0002_devices_storage_and_accounts"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="job",
            name="job_newest_by_owner",
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="job_newest_by_vc",
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="job_newest_by_state",
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["owner", "submitted_at", "id", "archived_at", "vc", "state"],
                name="job_in_order_of_owner",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["vc", "submitted_at", "id", "archived_at", "state"], name="job_in_order_of_vc"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["state", "submitted_at", "id", "archived_at", "vc"], name="job_in_order_of_state"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["name", "id", "archived_at", "vc", "state"], name="job_in_order_of_name"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["priority_class", "id", "archived_at", "vc", "state"], name="job_in_order_of_class"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["gpu_count", "id", "archived_at", "vc", "state"], name="job_in_order_of_gpus"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["task_count", "id", "archived_at", "vc", "state"], name="job_in_order_of_tasks"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["retries", "id", "archived_at", "vc", "state"], name="job_in_order_of_retries"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["ended_at", "id", "archived_at", "vc", "state"], name="job_in_order_of_end"
            ),
        ),
    ]
