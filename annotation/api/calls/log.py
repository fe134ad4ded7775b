from rest_framework import serializers

from annotation.api.members import Calls, MemberView
from annotation.api.paging import Paging, paged
from annotation.models import audit
from annotation.queries.browsing import Page, page_by_id
from annotation.views.access import OWNERS

api = Calls("Members and links")


class LoggedChange(serializers.Serializer):
    name = serializers.CharField()
    old = serializers.CharField(help_text="Empty if there was none.")
    new = serializers.CharField()


class LogEntry(serializers.ModelSerializer):
    """`account` is empty for a command. `token` is the name of the API token that was used."""

    changes = LoggedChange(many=True)

    class Meta:
        model = audit.LogEntry
        fields = ["id", "created", "account", "through", "token", "action", "changes"]


@api.add("GET", "members/log", OWNERS, query=Paging, reply=paged(LogEntry))
def list_log(view: MemberView, cursor: int, limit: int) -> Page[audit.LogEntry]:
    """List what members and commands have done, oldest first.

    To follow the log, send the last id that you have as `cursor`.
    """
    return page_by_id(view.project.log.all(), cursor, limit)


urlpatterns = api.urlpatterns()
