"""Collective linking by graph regularisation (Huang, Heck and Ji 2015, section 4)."""

from collections.abc import Sequence

from annotation.records import Document

SHORT_DOCUMENT = 400  # characters; a longer document has context enough of its own
GROUP_SIZE = 20  # documents


def document_groups(documents: Sequence[Document]) -> list[list[int]]:
    """Split the documents' positions into the groups that are linked together.

    Short documents that share an author or a tag form groups of at most `GROUP_SIZE`, the rarest
    ties first, as they say most about the topic. Every other document is a group of its own.
    """
    ties: dict[tuple[str, str], list[int]] = {}
    for position, document in enumerate(documents):
        if len(document.text) <= SHORT_DOCUMENT:
            for tie in [("author", document.author), *(("tag", tag) for tag in document.tags)]:
                if tie[1]:
                    ties.setdefault(tie, []).append(position)
    group_of = [[position] for position in range(len(documents))]
    for tied in sorted(ties.values(), key=len):
        group = group_of[tied[0]]
        for position in tied[1:]:
            other = group_of[position]
            if len(group) + len(other) > GROUP_SIZE:
                group = min(group, other, key=len)
            elif other is not group:
                group.extend(other)
                for member in other:
                    group_of[member] = group
    return [sorted(group) for position, group in enumerate(group_of) if position == min(group)]
