from django.db import migrations

_SUM = """
INSERT INTO scheduler_usesum (at, step, vc_id, owner_id, sku, held, measured, busy)
SELECT at, step, vc_id, owner_id, sku, SUM(seconds * share), SUM(measured_seconds * share),
    COALESCE(SUM(utilisation * measured_seconds * share / 100), 0)
FROM scheduler_reading
JOIN scheduler_taskattempt ON scheduler_taskattempt.id = task_id
JOIN scheduler_job ON scheduler_job.id = job_id
WHERE gpu IS NOT NULL
GROUP BY at, step, vc_id, owner_id, sku
"""


class Migration(migrations.Migration):
    """Apart from the last, since PostgreSQL builds no index on a table that has checks pending."""

    dependencies = [
        ("scheduler", "0006_use_sums"),
    ]

    operations = [
        migrations.RunSQL([_SUM], "DELETE FROM scheduler_usesum"),
    ]
