import pytest

from annotation.records import Alias, Entity
from annotation.search import NameIndex


@pytest.fixture(scope="session")
def make_index(tmp_path_factory):
    """Builds an index of entities. A plain string stands for an entity with that id and name."""

    def make(*entities):
        folder = tmp_path_factory.mktemp("names")
        return NameIndex.build(folder, (Entity(e, e) if isinstance(e, str) else e for e in entities))

    return make


@pytest.fixture(scope="session")
def index(make_index):
    return make_index(
        Entity("town", "Port Vela", aliases=[Alias("Vela", 30)]),
        Entity("stars", "Vela (constellation)", aliases=[Alias("Vela", 9)]),
        Entity("Q42", "Nasser Hussain"),
        Entity("king", "Hussain of Orbo", aliases=[Alias("Hussain", 5)]),
        Entity("C", "C", aliases=[Alias("C", 900)]),
        Entity("WD", "Wilson Disease"),
        Entity("drives", "Western Digital", aliases=[Alias("WD", 50)]),
        Entity("NL", "Netherlands", aliases=[Alias("the Netherlands")]),
        *["Velaton", "São Paulo", "C++", "U.S.", "!!!", "Turkey", "The", "WHO", "University of Vela"],
        *["European Union", "北京", "北京大学", "القاهرة", "दिल्ली"],
    )
