"""Members' keys to the API."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from annotation.models.projects import Project


class Access(models.TextChoices):
    """A token's scope. Each includes those before it."""

    LINK = "link", "Link: use the linker and look up entities"
    READ = "read", "Read: also read and export the data"
    WRITE = "write", "Write: all that your role allows"


class Token(models.Model):
    """It acts as its user, with the role that they have at the time. Revoking it deletes it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="api_tokens")
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")  # else all the user's
    scope = models.CharField(max_length=5, choices=Access)
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    opening = models.CharField(max_length=10)  # its first characters, to know it by
    created = models.DateTimeField(auto_now_add=True)
    expires = models.DateTimeField(null=True)
    last_used = models.DateTimeField(null=True)

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= timezone.now()

    def allows(self, scope: str) -> bool:
        return Access.values.index(self.scope) >= Access.values.index(scope)
