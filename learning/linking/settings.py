"""What a requester can choose about training."""

from dataclasses import dataclass
from pathlib import Path

# Raise it when the features, the general weights or a run's files change: older runs are then trained anew.
LINKER_VERSION = 2
LINK_METHODS = ("best", "prior", "tfidf", "decl", "milne-witten", "dsrm")
RELATE_METHODS = ("best", "dsrm", "milne-witten", "ngd", "vsp")


@dataclass(frozen=True)
class Settings:
    cache: Path  # encoder vectors, kept by content across projects
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"  # a name or a folder; empty for none
    word_vectors: Path | None = None  # a word2vec file; else they are trained on the project's text
    crowd_dimensions: int = 300
    device: str = "auto"
    seed: int = 0
