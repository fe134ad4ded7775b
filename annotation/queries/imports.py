"""Archives that are on their way in."""

from django.db.models import Exists, OuterRef, QuerySet

from annotation.models import Job, Project


def unfinished_imports(projects: QuerySet[Project]) -> QuerySet[Job]:
    """The last job of each project that is still empty, and only holds the name for an archive."""
    imports = Job.objects.filter(kind=Job.Kind.IMPORT)
    later = imports.filter(project=OuterRef("project"), id__gt=OuterRef("id"))
    waiting = imports.filter(~Exists(later), project__in=projects.filter(archived=True, kb=None))
    return waiting.exclude(arguments__has_key="imported").select_related("project").order_by("-id")
