"""Candidates, mention detection and the name index's speed. Times are CPU time.

python -m benchmarks.search quality PACK...
python -m benchmarks.search speed PACK [--entities 1000000]
"""

import argparse
import io
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean, quantiles

from annotation.candidates import detect, prepare
from annotation.formats import read_documents, read_table, write_documents, write_table
from annotation.records import Alias, Document, Entity, Mention
from annotation.search import NameIndex
from benchmarks.packs import read_pack
from learning.linking.detection import MentionFilter

DEPTHS = (1, 5, 30)
QUERIES = 300
TABLE_ROWS = 1_000_000
# Letters for made-up names in other scripts, which every tenth entity has.
SCRIPTS = {"Han": range(0x4E00, 0x5600), "Arabic": range(0x628, 0x63B)}


def quality(folder: Path) -> None:
    pack = read_pack(folder, "train", "dev")
    dev = pack.splits["dev"]
    print(folder.name)
    searched = [[c.id for c in pack.index.search(d.text[m.start : m.end])] for d, m in _mentions(dev)]
    _print_recall("search", searched, dev)
    bare = [replace(d, mentions=[Mention(m.start, m.end) for m in d.mentions or ()]) for d in dev]
    for document in bare:
        prepare(document, pack.index)
    _print_recall("prepare", [[c.id for c in m.candidates or ()] for _, m in _mentions(bare)], dev)

    detected = [detect(document.text, pack.index) for document in dev]
    _print_detection("KB names", detected, dev)
    if learnt := MentionFilter.fit(pack.splits["train"], pack.index):
        kept = [learnt.keep(d.text, mentions) for d, mentions in zip(dev, detected, strict=True)]
        _print_detection("with the filter", kept, dev)


def _mentions(documents: list[Document]) -> Iterator[tuple[Document, Mention]]:
    return ((document, mention) for document in documents for mention in document.mentions or ())


def _print_recall(method: str, rankings: list[list[str]], documents: list[Document]) -> None:
    pairs = [(ids, m.gold) for ids, (_, m) in zip(rankings, _mentions(documents), strict=True) if m.gold]
    print(
        f"  {method}:", *(f"recall@{n} {fmean(gold in ids[:n] for ids, gold in pairs):.3f}" for n in DEPTHS)
    )


def _print_detection(method: str, found: list[list[Mention]], documents: list[Document]) -> None:
    """Exact spans. Any marked span is right; recall counts those whose entity is in the KB."""
    spans = {(d.id, m.start, m.end) for d, mentions in zip(documents, found, strict=True) for m in mentions}
    gold = {(d.id, m.start, m.end): m.gold for d, m in _mentions(documents)}
    precision = fmean(span in gold for span in spans)
    recall = fmean(span in spans for span, entity in gold.items() if entity)
    print(f"  {method}: precision {precision:.3f} recall {recall:.3f}")


def speed(folder: Path, size: int) -> None:
    pack = read_pack(folder, "train")
    _time_files(pack.splits["train"])
    words = [word for entity in pack.kb.entities for word in entity.name.split() if word.isalpha()]
    with tempfile.TemporaryDirectory() as scratch:
        started = time.process_time()
        index = NameIndex.build(Path(scratch), _made_up(words, size))
        megabytes = sum(path.stat().st_size for path in Path(scratch).iterdir()) / 1e6
        print(f"index of {size:,} entities: {time.process_time() - started:.0f} s, {megabytes:.0f} MB")
        entities = list(_made_up(words, QUERIES * 10))
        names = [entity.name for entity in entities[:QUERIES]]
        foreign = [alias.text for entity in entities for alias in entity.aliases[1:]]
        _time_queries(
            "complete, 1 to 3 letters", index.complete, [n[: 1 + i % 3] for i, n in enumerate(names)]
        )
        _time_queries("complete, half a name", index.complete, [n[: len(n) // 2 + 2] for n in names])
        _time_queries("complete, other scripts", index.complete, [n[:2] for n in foreign])
        _time_queries("complete, a letter missing", index.complete, [n[:2] + n[3:] for n in names])
        _time_queries("search, a name", index.search, names)
        _time_queries("search, 40 words", index.search, [" ".join(words[i : i + 40]) for i in range(QUERIES)])


def _made_up(words: list[str], size: int) -> Iterator[Entity]:
    """Entities with two or three names, drawn from real names' words at their real frequencies."""
    generator = random.Random(0)
    for number in range(size):
        name, alias = (" ".join(generator.choices(words, k=generator.randint(2, 3))) for _ in range(2))
        aliases = [Alias(alias, int(generator.paretovariate(1)))]
        if number % 10 == 0:
            letters = generator.choices(generator.choice(list(SCRIPTS.values())), k=5)
            aliases.append(Alias("".join(map(chr, letters))))
        yield Entity(f"E{number}", name, aliases=aliases)


def _time_queries(kind: str, look_up: Callable[[str], object], queries: list[str]) -> None:
    times = []
    for query in dict.fromkeys(queries):
        started = time.process_time()
        look_up(query)
        times.append(1000 * (time.process_time() - started))
    print(f"{kind}: p95 {quantiles(times, n=20)[-1]:.1f} ms")


def _time_files(documents: list[Document]) -> None:
    file = io.BytesIO()
    write_documents(file, ((d, [{} for _ in d.mentions or ()]) for d in documents))
    started = time.process_time()
    mentions = sum(len(document.mentions or ()) for document in read_documents(file, "train.jsonl"))
    print(f"read_documents: {mentions / (time.process_time() - started):,.0f} mentions a second")
    file, columns = io.BytesIO(), ["item", "worker", "label"]
    write_table(file, columns, ((f"i{n // 5}", f"w{n % 97}", n % 3) for n in range(TABLE_ROWS)))
    started = time.process_time()
    rows = sum(1 for _ in read_table(file, "labels.csv", columns))
    print(f"read_table: {rows / (time.process_time() - started):,.0f} rows a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "speed"])
    parser.add_argument("packs", type=Path, nargs="+", help="folders with kb, train and dev files")
    parser.add_argument("--entities", type=int, default=1_000_000, help="the size of the made-up KB")
    arguments = parser.parse_args()
    for folder in arguments.packs:
        if arguments.measure == "quality":
            quality(folder)
        else:
            speed(folder, arguments.entities)


if __name__ == "__main__":
    main()
