"""The parts of replies that several topics share."""

from typing import Any

from rest_framework import serializers

from annotation import models
from annotation.formats.limits import ID_CHARACTERS
from annotation.queries.jobs import unserved_queues
from annotation.records import NIL


class EntityId(serializers.CharField):
    """NIL is spelt null."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, max_length=ID_CHARACTERS, trim_whitespace=False, **options)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        return NIL if data is None else super().run_validation(data)

    def to_representation(self, value: str) -> Any:
        return value or None


class Number(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        number = super().to_internal_value(data)
        if number != number:  # NaN passes every range
            self.fail("invalid")
        return number


class Money(serializers.DecimalField):
    """As a string, so that nothing is rounded on the way."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_digits=None, decimal_places=4, **options)


class Pairs(serializers.Serializer):
    """For the lists of [first, second] that the database holds."""

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return dict(zip(self.fields, instance, strict=True))


class Ranked(Pairs):
    id = EntityId()
    score = serializers.FloatField()

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return {"id": instance[0] or None, "score": instance[1]}


class Fact(serializers.Serializer):
    relation = serializers.CharField()
    target = serializers.CharField()


class Card(serializers.Serializer):
    """An entity in short. A fact's target is a name."""

    id = serializers.CharField()
    name = serializers.CharField()
    description = serializers.CharField()
    types = serializers.ListField(child=serializers.CharField())
    facts = Fact(many=True)
    url = serializers.CharField()
    retired = serializers.BooleanField()


class Job(serializers.ModelSerializer):
    """Work in the background. Ask for it again until it has `finished`."""

    unserved = serializers.SerializerMethodField(help_text="It waits, and no job worker is running for it.")
    project = serializers.CharField(source="project.slug")

    class Meta:
        model = models.Job
        fields = ["id", "project", "kind", "state", "step", "progress", "message", "created", "finished"]
        fields += ["unserved"]

    def get_unserved(self, job: models.Job) -> bool:
        return bool(unserved_queues([job]))
