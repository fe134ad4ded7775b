"""One way to look things up in a KB, whether it is a file's or a remote one that is stored as it is asked."""

from collections.abc import Callable, Iterable
from functools import cached_property

from django.db.models import F

from annotation import records
from annotation.candidates import add_candidates, detect_names, is_called, likely_names, ranked_by_service
from annotation.database import batched, insert_rows, locked, writing
from annotation.errors import InputError
from annotation.merges import follow_mention, ids_in_mentions
from annotation.models import Entity, KnowledgeBase, Project
from annotation.models.knowledge import Merge
from annotation.queries.knowledge import Card, cards, kb_in_use, name_index
from annotation.queries.retired import merges_among
from annotation.remote import service_at
from annotation.remote.calls import Say, Unavailable
from annotation.remote.service import as_query
from annotation.search import NameIndex

# Gives mentions to documents that have none.
Detector = Callable[[list[records.Document], NameIndex], None]

SEARCH_RESULTS = 9
FETCH_PATIENCE = 0.3  # seconds. Searches that queued behind a slow bucket would take every thread


def open_kb(project: Project, version: KnowledgeBase | None = None, say: Say | None = None) -> "Lookup":
    """The KB in use, or a staged version. A job passes `say`, and then waits through short outages."""
    kb = version or KnowledgeBase.objects.get(pk=kb_in_use(project))
    return RemoteLookup(project, kb, say) if kb.address else Lookup(project, kb)


def search(project: Project, text: str, limit: int = SEARCH_RESULTS) -> list[Card]:
    """What a worker or a reviewer finds. Raises `Unavailable` where a remote KB cannot say."""
    keys = open_kb(project).complete(text, limit)
    found = cards(project, keys)
    return [found[key] for key in keys if key in found]


class Lookup:
    def __init__(self, project: Project, kb: KnowledgeBase) -> None:
        self.project, self.kb = project, kb
        self._known: set[str] = set()

    def __contains__(self, id: object) -> bool:
        """Of the ids that `fill` or `resolve` has seen."""
        return id in self._known

    @property
    def index(self) -> NameIndex:
        return name_index(self.project, self.kb.pk)

    def complete(self, typed: str, limit: int) -> list[str]:
        try:
            index = name_index(self.project, self.kb.pk, FETCH_PATIENCE)
        except TimeoutError:
            raise Unavailable("The knowledge base is still being fetched from the storage.", 1) from None
        return index.complete(typed, limit)

    def fill(self, documents: list[records.Document], detect: Detector = detect_names) -> None:
        """Put current ids in place of merged ones, and add the mentions and candidates that are not given."""
        mentions = [mention for document in documents for mention in document.mentions or ()]
        if merged := self.resolve(ids_in_mentions(mentions)):
            for mention in mentions:
                follow_mention(mention, merged)
        if unmarked := [document for document in documents if document.mentions is None]:
            self._detect(unmarked, detect)
        self._prepare(documents)

    def resolve(self, ids: Iterable[str]) -> dict[str, str]:
        """Learn which of the ids the KB has. Gives the current id for each that was merged."""
        unseen = set(ids) - self._known
        merged = merges_among(self.kb.pk, unseen)
        self._known.update(merged.values(), self._stored(unseen - merged.keys()))
        return merged

    def _stored(self, ids: Iterable[str], **conditions: bool) -> set[str]:
        rows = self.kb.entities.filter(**conditions).values_list("key", flat=True)
        return {key for some in batched(ids) for key in rows.filter(key__in=some)}

    def _detect(self, documents: list[records.Document], detect: Detector) -> None:
        detect(documents, self.index)

    def _prepare(self, documents: list[records.Document]) -> None:
        index = self.index
        for document in documents:
            add_candidates(document, index)


class RemoteLookup(Lookup):
    """Never use it inside a transaction."""

    def __init__(self, project: Project, kb: KnowledgeBase, say: Say | None) -> None:
        super().__init__(project, kb)
        self.service = service_at(kb.address, kb.language, say)
        self._found: dict[str, list[records.Entity]] = {}

    def complete(self, typed: str, limit: int) -> list[str]:
        """Reviewers' own entities come first, and what was stored earlier fills the list."""
        if not (query := as_query(typed)):
            return []
        found = self._store(self.service.suggest(query))
        local = super().complete(typed, limit)
        added = self._stored(local, added=True)
        keys = [*(key for key in local if key in added)][: limit // 3] + [entity.id for entity in found]
        return list(dict.fromkeys(keys + local))[:limit]

    def search(self, text: str, limit: int) -> list[records.Candidate]:
        self.ask([text])
        own = [entity for entity in self._added if is_called(entity, text)]
        return ranked_by_service(text, [*own, *self._found[as_query(text)]][:limit])

    def ask(self, names: Iterable[str]) -> None:
        """Store what the service has under these names. Many at once take fewer calls."""
        self._found[""] = []
        found = self.service.search(sorted(set(map(as_query, names)) - self._found.keys()))
        kept = {e.id for e in self._store([entity for entities in found.values() for entity in entities])}
        self._found |= {name: [e for e in entities if e.id in kept] for name, entities in found.items()}

    def resolve(self, ids: Iterable[str]) -> dict[str, str]:
        unseen = set(ids) - self._known
        absent = unseen - self._stored(unseen, retired=False) - merges_among(self.kb.pk, unseen).keys()
        found = {id: entity for id, entity in self.service.entities(sorted(absent)).items() if entity}
        kept = {entity.id for entity in self._store(list(found.values()))}
        merges = [Merge(kb=self.kb, old=id, new=e.id) for id, e in found.items() if id != e.id in kept]
        if merges:
            with writing():
                Merge.objects.bulk_create(merges, ignore_conflicts=True)
        return super().resolve(unseen)

    @cached_property
    def _added(self) -> list[records.Entity]:
        return [row.to_record() for row in self.kb.entities.filter(added=True, retired=False)]

    def _detect(self, documents: list[records.Document], detect: Detector) -> None:
        """A service cannot list its names, so it is first asked for whatever looks like one."""
        if not self.project.ner_model:
            self.ask(name for document in documents for name in likely_names(document.text))
        super()._detect(documents, detect)

    def _prepare(self, documents: list[records.Document]) -> None:
        self.ask(d.text[m.start : m.end] for d in documents for m in d.mentions or () if m.candidates is None)
        for document in documents:
            add_candidates(document, self)
        self._found.clear()

    def _store(self, entities: list[records.Entity]) -> list[records.Entity]:
        """Gives those that are on offer. A service's search may still return an id that it has merged."""
        merged = merges_among(self.kb.pk, (entity.id for entity in entities))
        by_id = {entity.id: entity for entity in entities if entity.id not in merged}
        for ids in batched(by_id.keys() - self._stored(by_id, retired=False)):
            with writing():
                add_entities(self.kb.pk, [by_id[id] for id in ids])
        return list(by_id.values())


def add_entities(kb_id: int, entities: list[records.Entity], *, by_reviewer: bool = False) -> int:
    """Store those that are new or retired, and count them. The lock keeps ids in the order of commits."""
    kb = locked(KnowledgeBase.objects.filter(pk=kb_id)).first()
    if kb is None:
        raise InputError("The knowledge base has just been replaced. Try again.")
    same = kb.entities.filter(key__in=[entity.id for entity in entities])
    same.filter(retired=True).delete()
    present = set(same.values_list("key", flat=True))
    rows = [Entity.from_record(kb_id, entity) for entity in entities if entity.id not in present]
    for row in rows:
        row.added = by_reviewer
    insert_rows(rows)
    KnowledgeBase.objects.filter(pk=kb_id).update(size=F("size") + len(rows))
    return len(rows)
