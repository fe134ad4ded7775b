"""Candidates, mention detection and the speed of a large KB.

python -m benchmarks.search quality PACK...
python -m benchmarks.search files PACK
python -m benchmarks.search speed PACK --data FOLDER [--entities 1000000]
"""

import argparse
import io
import random
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean, quantiles

import msgspec

from annotation.candidates import detect, prepare
from annotation.formats import read_documents, read_table, write_documents, write_table
from annotation.records import Alias, Document, Entity, Fact, Mention
from benchmarks.installation import set_up
from benchmarks.packs import read_pack
from learning.linking.detection import MentionFilter

MANAGE = Path(__file__).parents[1] / "manage.py"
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


def speed(folder: Path, data: Path, size: int) -> None:
    """Loads a made-up KB with the `load` command, then searches it as a worker does, cards included."""
    words = [word for e in read_pack(folder).kb.entities for word in e.name.split() if word.isalpha()]
    set_up(data)
    from annotation.actions.lookup import search
    from annotation.models import Project
    from annotation.queries.knowledge import name_index

    if not (file := data / f"kb-{size}.jsonl").exists():
        with file.open("wb") as out:
            out.writelines(msgspec.json.encode(entity) + b"\n" for entity in _made_up(words, size))
    started = time.perf_counter()
    subprocess.run([sys.executable, MANAGE, "load", f"kb-{size}", "--kb", file], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"load of {file.stat().st_size / 1e6:.0f} MB: {time.perf_counter() - started:.0f} s,",
        f"{used.ru_utime + used.ru_stime:.0f} CPU s, at most {used.ru_maxrss / 1000:.0f} MB",
    )

    entities = list(_made_up(words, min(size, QUERIES * 10)))
    names = [entity.name for entity in entities[:QUERIES]]
    foreign = [alias.text for entity in entities for alias in entity.aliases[1:]]
    project, before = Project.objects.get(slug=f"kb-{size}"), _own_megabytes()
    kinds = {
        "1 to 3 letters": [name[: 1 + n % 3] for n, name in enumerate(names)],
        "half a name": [name[: len(name) // 2 + 2] for name in names],
        "a whole name": names,
        "other scripts": [name[: 1 + n % 3] for n, name in enumerate(foreign)],
        "a letter missing": [name[:2] + name[3:] for name in names],
        "40 words": [" ".join(words[n * 7 : n * 7 + 40]) for n in range(QUERIES)],
    }
    for kind, queries in kinds.items():
        _time_queries(f"search, {kind}", partial(search, project), queries)
    print(f"searching grew the process by {_own_megabytes() - before:.0f} MB, mapped files aside")
    for kind in ("a whole name", "40 words"):
        _time_queries(f"candidates, {kind}", name_index(project).search, kinds[kind])


def _own_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]) / 1000


def _made_up(words: list[str], size: int) -> Iterator[Entity]:
    """Two or three names each, drawn from real names' words at their real frequencies."""
    generator = random.Random(0)
    for number in range(size):
        name, alias = (" ".join(generator.choices(words, k=generator.randint(2, 3))) for _ in range(2))
        aliases = [Alias(alias, int(generator.paretovariate(1)))]
        if number % 10 == 0:
            letters = generator.choices(generator.choice(list(SCRIPTS.values())), k=5)
            aliases.append(Alias("".join(map(chr, letters))))
        description, type = " ".join(generator.choices(words, k=12)), f"type {number % 50}"
        facts = [Fact(relation, f"E{generator.randrange(number + 1)}") for relation in ("in", "near")]
        yield Entity(f"E{number}", name, description, aliases, [type], facts)


def _time_queries(kind: str, look_up: Callable[[str], object], queries: list[str]) -> None:
    times = []
    for query in dict.fromkeys(queries):
        started = time.perf_counter(), time.process_time()
        look_up(query)
        times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    wall, cpu = (1000 * quantiles(column, n=20)[-1] for column in zip(*times, strict=True))
    print(f"{kind}: p95 {wall:.1f} ms, {cpu:.1f} CPU ms")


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
    parser.add_argument("measure", choices=["quality", "files", "speed"])
    parser.add_argument("packs", type=Path, nargs="+", help="folders with kb, train and dev files")
    parser.add_argument("--entities", type=int, default=1_000_000, help="the size of the made-up KB")
    parser.add_argument("--data", type=Path, help="for `speed`: a data folder, which is made if absent")
    arguments = parser.parse_args()
    if arguments.measure == "speed" and not arguments.data:
        parser.error("speed needs --data")
    for folder in arguments.packs:
        if arguments.measure == "quality":
            quality(folder)
        elif arguments.measure == "files":
            _time_files(read_pack(folder, "train").splits["train"])
        else:
            speed(folder, arguments.data.resolve(), arguments.entities)


if __name__ == "__main__":
    main()
