"""Whether a file that was made earlier may still be handed out."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef

from annotation.models import Answer, Project, Worker
from annotation.queries.progress import last_answer_id


@dataclass(frozen=True)
class Consent:
    """As it stood when a file was made. Nobody can take a withdrawal back, so a count is enough."""

    last_answer: int
    withdrawals: int  # among those who had answered by then

    @classmethod
    def now(cls, project: Project) -> "Consent":
        last_answer = last_answer_id(project)
        return cls(last_answer, _withdrawals(project, last_answer))

    def has_lapsed(self, project: Project) -> bool:
        """A worker whose answers are in the file has withdrawn since."""
        return _withdrawals(project, self.last_answer) > self.withdrawals


def _withdrawals(project: Project, last_answer: int) -> int:
    answered = Exists(Answer.objects.filter(worker=OuterRef("pk"), id__lte=last_answer))
    return project.workers.filter(answered, status=Worker.Status.WITHDRAWN).count()
