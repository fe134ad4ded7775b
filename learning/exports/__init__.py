"""The export formats that need what `learning` knows."""

from typing import Any

from django.utils.module_loading import import_string

from annotation.exports.format import ExportFormat, Group, as_file


def _when_used(name: str) -> Any:
    """pyarrow and scipy are slow to load, and most processes only list the formats."""
    return lambda *arguments: import_string(f"{__name__}.{name}")(*arguments)


FORMATS = {
    "huggingface": ExportFormat(
        "Hugging Face",
        "-dataset.zip",
        "A dataset to publish: Parquet with splits, soft labels and answers, a dataset card, and Croissant.",
        Group.LINKS,
        _when_used("huggingface.write_folder"),
        folder=True,
        weighed=True,
        credits=True,
    ),
    "crowd-features": ExportFormat(
        "Crowd features",
        "-crowd-features.vec",
        "A vector for each answered mention, made of what workers chose and passed over, in word2vec format.",
        Group.CROWD,
        as_file(_when_used("vectors.write_mention_vectors")),
        weighed=True,
    ),
    "entity-vectors": ExportFormat(
        "Entity vectors",
        "-entity-vectors.vec",
        "A vector for each entity that workers saw, in the space of the crowd features, in word2vec format.",
        Group.CROWD,
        as_file(_when_used("vectors.write_entity_vectors")),
        weighed=True,
    ),
    "archive": ExportFormat(
        "Whole project",
        ".crowdlink",
        "An archive for another Crowdlink: documents, knowledge base, answers, reviews and settings.",
        Group.PROJECT,
        as_file(_when_used("archive.write")),
        for_owners=True,
        filters=False,
        identifies=True,
    ),
}
