"""A reviewer's blind look at settled mentions drawn at random, which puts the confidences to the test."""

from django.contrib.auth.models import User

from annotation.actions.reviewing import decide, undo
from annotation.database import writing
from annotation.errors import InputError
from annotation.models import Mention, Project, Source
from annotation.models.corpus import Review

UNLABELLED = (Source.MACHINE, Source.CROWD)
LOTS_READ = 10_000


def draw(project: Project, below: float) -> Mention | None:
    """The settled mention with the next highest lot. Workers audit from the lowest, so the samples differ."""
    lots = project.mentions.filter(gold=None, lot__gte=0, lot__lt=below)  # as the index "sample" has them
    rows = lots.order_by("-lot").values_list("id", "source")
    checked = set(project.spot_checks.values_list("mention", flat=True))
    for size in (100, LOTS_READ):
        for id, source in rows[:size]:
            if source in UNLABELLED and id not in checked:
                return Mention.objects.get(pk=id)
    return None


def spot_check(project: Project, mention_id: int, entity: str, reviewer: User) -> Review:
    """Note whether the link held, and make the reviewer's choice the decision."""
    with writing():
        mention = project.mentions.filter(pk=mention_id).first()
        if not mention or mention.label is not None or project.spot_checks.filter(mention=mention).exists():
            raise InputError("That mention has been decided since it was drawn, so nothing changed.")
        review = decide(project, mention, entity, reviewer, overrule=False)
        review.blind = True
        review.save(update_fields=["blind"])
        project.spot_checks.create(
            mention=mention, claimed=mention.confidence, upheld=entity == mention.entity
        )
    return review


def undo_spot_check(project: Project, review: Review) -> None:
    with writing():
        project.spot_checks.filter(mention=review.mention_id).delete()
        undo(project, review)
