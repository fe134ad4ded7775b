from rest_framework import serializers

from annotation.actions.erasing import erase
from annotation.api.members import Calls, MemberView, one
from annotation.views.access import OWNERS

api = Calls("Workers and answers")


class Erasure(serializers.Serializer):
    forfeit_bonus = serializers.BooleanField(default=False, help_text="Erase although a bonus is due.")


@api.add("POST", "workers/<int:worker_id>/erase", OWNERS, body=Erasure)
def erase_worker(view: MemberView, worker_id: int, forfeit_bonus: bool) -> None:
    """Erase a worker's personal data, for good. Their answers stay.

    It also deletes the project's stored exports. `pay/participants` has the worker of each Prolific id.
    """
    erase(one(view.project.workers.all(), "worker", pk=worker_id), forfeit_bonus=forfeit_bonus)


urlpatterns = api.urlpatterns()
