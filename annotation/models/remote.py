"""What remote knowledge bases have said, and when each may be asked again. All of it can be dropped."""

from django.db import models


class RemoteReply(models.Model):
    key = models.CharField(max_length=64, primary_key=True)  # a digest of the service and the question
    reply = models.TextField()  # JSON
    fetched = models.DateTimeField(db_index=True)


class RemoteHost(models.Model):
    """Processes take turns at a host by moving `free_at` on."""

    name = models.CharField(max_length=300, primary_key=True)
    free_at = models.DateTimeField()
    trouble = models.TextField(blank=True)  # why it is left alone until then
