from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.errors import InputError
from annotation.records import Entity
from annotation.search import NameIndex


def test_exact_matches_come_by_count_before_near_ones(index):
    first, second, *near = index.search("VÉLA")
    assert (first.id, second.id) == ("town", "stars")
    assert first.prior / second.prior == pytest.approx(30 / 9)
    assert {"Velaton", "University of Vela"} <= {candidate.id for candidate in near}


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("sao  paulo", "São Paulo"),
        ("Port Vlea", "town"),
        ("Vlea", "town"),
        ("Hussain, Nasser", "Q42"),
        ("C++", "C++"),
        ("c", "C"),
        ("US", "U.S."),
        ("EU", "European Union"),
        ("!!!", "!!!"),
        ("北京", "北京"),
        ("京大", "北京大学"),
        ("القَاهِرَة", "القاهرة"),
        ("दिल्ली", "दिल्ली"),
        ('name:"Port" AND (Vela* OR', "town"),
        ("Nasser Hussain " + "and another word " * 400, "Q42"),
    ],
    ids=lambda text: text[:20],
)
def test_search_finds_the_name_meant(index, text, best):
    assert index.search(text)[0].id == best


def test_weaker_matches_get_less_prior(index):
    exact, typo, weak = (index.search(text)[0].prior for text in ["Netherlands", "Netherlnds", "Nettle"])
    assert exact > typo > 0.1 > weak


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("ve", "town"),
        ("port vel", "town"),
        ("nasser h", "Q42"),
        ("huss nas", "Q42"),
        ("velat", "Velaton"),
        ("e", "European Union"),
        ("Q42", "Q42"),
        ("北", "北京"),
        ("الق", "القاهرة"),
        ("netherlnds", "NL"),
    ],
)
def test_completion_follows_the_typing(index, typed, first):
    assert index.complete(typed)[0] == first


def test_completion_narrows_to_names_with_every_word(index):
    assert index.complete("port v") == ["town"]


def test_exact_id_beats_one_in_another_case(make_index):
    index = make_index(Entity("Red_Meat", "A comic"), Entity("Red_meat", "A food"))
    assert index.complete("Red_meat") == ["Red_meat", "Red_Meat"]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text() | st.text("vela port\\*(.北\ud800"), st.integers(1, 5))
def test_any_text_gives_distinct_ranked_probabilities(index, text, limit):
    candidates = index.search(text, limit)
    priors = [candidate.prior for candidate in candidates]
    assert priors == sorted(priors, reverse=True)
    assert sum(priors) <= 1
    assert len({candidate.id for candidate in candidates}) == len(candidates) <= limit
    assert len(index.complete(text, limit)) <= limit


def test_reopened_index_answers_alike_from_many_threads(index):
    texts = [f"Port Vela {number}" for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(NameIndex(index.folder).search, texts)) == list(map(index.search, texts))


def test_changing_a_result_does_not_change_the_next(index):
    index.search("Vela")[0].prior = 0
    assert index.search("Vela")[0].prior > 0.5


def test_index_of_nothing_finds_nothing(make_index):
    index = make_index()
    assert (index.search("Vela"), index.complete("v")) == ([], [])


def test_failed_build_can_be_repeated_in_its_folder(tmp_path):
    def failing():
        yield Entity("E1", "Vela")
        raise InputError("a bad row")

    with pytest.raises(InputError):
        NameIndex.build(tmp_path, failing())
    for id in ("E2", "E3"):
        assert NameIndex.build(tmp_path, [Entity(id, "Vela")]).complete("Vela") == [id]


def test_later_entities_are_found_as_built_ones_are_and_stay_out_of_the_folder(make_index):
    index = make_index("Port Vela", "Netherlands")
    assert "mill" not in [candidate.id for candidate in index.search("Orbo Mill")]
    index.extend([Entity("mill", "Orbo Mill")])
    index.extend([Entity("nest", "Nest")])
    for text in ("Orbo Mill", "Orbo Mlil", "Mill of Orbo"):
        assert index.search(text)[0].id == index.complete(text)[0] == "mill"
    assert index.complete("ne") == ["nest", "Netherlands"] and index.continues("orbo")
    assert {c.id: c.prior for c in index.search("Netherlnds")}["nest"] < 0.01
    assert NameIndex(index.folder).complete("orbo") != ["mill"]
