import gzip
import random

import numpy as np
import pytest

from annotation.errors import InputError
from learning.linking import word_vectors
from learning.linking.word_vectors import WORD_DIMENSIONS, read_word_vectors, split_words, train_word_vectors

VECTORS = {"Cat": [1, 0, 0], "kitten": [0.9, 0.1, 0], "ship": [0, 1, 0], "cat": [0, 0, 1], "größe": [0, 1, 1]}


def as_text(vectors=VECTORS):
    lines = [f"{word} {' '.join(map(str, values))}\n" for word, values in vectors.items()]
    return f"{len(vectors)} 3\n{''.join(lines)}".encode()


def as_binary():
    return b"5 3\n" + b"".join(f"{w} ".encode() + np.float32(v).tobytes() + b"\n" for w, v in VECTORS.items())


def cosine(vectors, first, second):
    x, y = vectors.table[vectors.rows([first, second])]
    return x @ y / np.linalg.norm(x) / np.linalg.norm(y)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Port_Vela's ﬁrst (1996)", ["port", "vela", "s", "first", "1996"]),
        ("Москва-река", ["москва", "река"]),
        ("北京是capital", ["北", "京", "是", "capital"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
        ("🙂 …", []),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert split_words(text) == words


def test_training_is_repeatable_and_puts_words_of_one_topic_together():
    draw = random.Random(0)
    topics = [[f"{topic}{number}" for number in range(40)] for topic in ("sea", "farm")]
    texts = [" ".join(draw.choices(topic, k=20)) for topic in topics * 150]
    vectors = train_word_vectors(texts, seed=1)
    assert cosine(vectors, "sea1", "sea2") > cosine(vectors, "sea1", "farm2") + 0.5
    assert np.array_equal(vectors.vectors, train_word_vectors(texts, seed=1).vectors)


def test_words_that_training_never_saw_still_differ():
    vectors = train_word_vectors([], seed=0)
    assert abs(cosine(vectors, "vela", "orbo")) < 0.5


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.txt", as_text()),
        ("v.vec.gz", gzip.compress(as_text())),
        ("v.bin", as_binary()),
        ("v.bin.gz", gzip.compress(as_binary())),
    ],
    ids=["text", "gzipped text", "binary", "gzipped binary"],
)
def test_a_file_is_read_and_its_commonest_spelling_kept(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    vectors = read_word_vectors(tmp_path / name, [])
    assert vectors.words == ["cat", "kitten", "ship", "grösse"]
    assert vectors.vectors.shape == (4, WORD_DIMENSIONS)
    assert cosine(vectors, "cat", "kitten") > 0.9 > cosine(vectors, "cat", "ship")


def test_rare_words_of_a_file_are_kept_only_where_the_project_uses_them(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "SPARE_WORDS", 1)
    (tmp_path / "v.txt").write_bytes(as_text())
    assert read_word_vectors(tmp_path / "v.txt", ["A Ship"]).words == ["cat", "ship"]


BAD_FILES = {
    "empty.txt": b"",
    "no-words.txt": b"0 3\n",
    "no-header.txt": b"cat 1 0 0\n",
    "short-line.txt": b"2 3\ncat 1 0 0\ndog 1 0\n",
    "not-a-number.txt": as_text({"cat": [1, "nan", 0]}),
    "cut.bin": as_binary()[:-8],
    "binary.txt": as_binary(),
    "cut.txt.gz": gzip.compress(as_text())[:-20],
    "plain.txt.gz": as_text(),
    "vast.txt": b"500000 99999999999\n",
    "missing.txt": None,
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_by_name(tmp_path, name):
    if BAD_FILES[name] is not None:
        (tmp_path / name).write_bytes(BAD_FILES[name])
    with pytest.raises(InputError, match=name):
        read_word_vectors(tmp_path / name, [])
