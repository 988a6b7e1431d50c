"""How the scheduler and open pages learn that a job has changed.

Both tables are written under the job's lock, so the database is spared checking that the job exists.
"""

from django.db import models
from django.db.models.functions import Coalesce

from scheduler.models.jobs import Job

REVISION = Coalesce("revised__number", 0)  # of a job


class JobRevision(models.Model):
    """Rises with every change of a job, under its lock. A new job has no row, and is at 0.

    Not a column of the job, whose wide row and many indexes would be written each time.
    """

    job = models.OneToOneField(
        Job, models.CASCADE, primary_key=True, related_name="revised", db_constraint=False
    )
    number = models.PositiveBigIntegerField()


class JobChange(models.Model):
    """A job that changed since the scheduler last looked. Written with the change, deleted by the cycle."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
