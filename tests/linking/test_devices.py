"""A GPU agrees with the CPU. Without one, its fixed shapes are still checked, on the CPU.

On a bare GPU host: `pytest --noconftest tests/linking/test_devices.py`.
"""

import copy
import random
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from annotation.records import Candidate, Document, Entity, Mention, no_progress
from learning.linking import dcnn_training, decl, dsrm_training, linker, steps
from learning.linking.decl import DeepCrowdFeatures
from learning.linking.dsrm_inputs import entity_features
from learning.linking.dsrm_network import Network
from learning.linking.dsrm_pairs import graph_pairs
from learning.linking.encoder import Encoder
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings
from learning.linking.word_vectors import WORD_DIMENSIONS, WordVectors

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
TOPICS = ["harbour ferry mayor streets market bridge", "guitar album tour singer drums stage"]
NAMES = 60
KB = KnowledgeBase(
    Entity(
        f"{n} {kind}",
        f"name{n}",
        types=[f"kind{kind}"],
        links=[f"{n * 7 % NAMES} {kind}", f"{n // 3} {kind}"],
    )
    for n in range(NAMES)
    for kind in range(2)
)


def make_document(number):
    draw = random.Random(number)
    name, kind = draw.randrange(8), draw.randrange(2)
    words = draw.choices(TOPICS[kind].split(), k=draw.choice([5, 30]))
    mention = Mention(0, 5, [Candidate(f"{name} {other}", 0.5) for other in range(2)], gold=f"{name} {kind}")
    return Document(str(number), " ".join([f"name{name}", *words]), mentions=[mention])


DOCUMENTS = [make_document(number) for number in range(150)]


@pytest.fixture
def float32(monkeypatch):
    for module in (dcnn_training, dsrm_training):
        monkeypatch.setattr(module, "mixed_precision", nullcontext)


@pytest.fixture(autouse=True)
def no_word2vec(monkeypatch):
    monkeypatch.setattr(
        decl, "train_word_vectors", lambda *_: WordVectors([], np.zeros((0, WORD_DIMENSIONS)))
    )


def dsrm_vectors(device, count=6):
    network, features = Network.untrained(len(KB), 0).to(device), entity_features(KB)
    list(dsrm_training.Trainer(network, features, graph_pairs(KB), 10.0, 0).fit(count))
    return network.embed(features)


def fit_dcnn(device):
    return DeepCrowdFeatures.fit(KB, DOCUMENTS, Settings(Path(), crowd_dimensions=16, device=device))


def cosines(deep):
    return np.array([row[0] for row in deep.similarities(KB, DOCUMENTS)])


@pytest.mark.parametrize("device", DEVICES)
def test_dsrm_learns_the_same_with_fixed_shapes(device, float32, monkeypatch):
    expected = dsrm_vectors("cpu")
    monkeypatch.setattr(steps, "FIXED_SHAPES", {device})
    assert abs(expected - dsrm_vectors("cpu", count=0)).max() > 0.05
    assert dsrm_vectors(device) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_the_dcnn_learns_the_same_with_fixed_shapes(device, float32, monkeypatch):
    monkeypatch.setattr(decl, "EPOCHS", 1)
    expected = cosines(fit_dcnn("cpu"))
    monkeypatch.setattr(steps, "FIXED_SHAPES", {device})
    assert cosines(fit_dcnn(device)) == pytest.approx(expected, abs=0.01)


class Calls(TorchDispatchMode):
    """What a recording would hold: each operation, with the shapes and plain values that it was given."""

    def __init__(self):
        super().__init__()
        self.made = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation.namespace == "aten":
            self.made.append((operation, tree_map_only(torch.Tensor, lambda t: t.shape, (args, kwargs))))
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize(("module", "fit"), [(dsrm_training, dsrm_vectors), (dcnn_training, fit_dcnn)])
def test_steps_of_one_shape_make_the_same_calls_and_read_nothing_back(module, fit, float32, monkeypatch):
    recordings = {}

    def watched(step, device):
        def take(*inputs):
            with Calls() as calls:
                step(*inputs)
            recordings.setdefault((step, *(tensor.shape for tensor in inputs)), []).append(calls.made)

        return take

    monkeypatch.setattr(decl, "FINE_TUNING_STEPS", 3)
    monkeypatch.setattr(decl, "REGRESSION_STEPS", 3)
    monkeypatch.setattr(steps, "FIXED_SHAPES", {"cpu"})
    monkeypatch.setattr(module, "replayed", watched)
    fit("cpu")
    replays = [made[1:] for made in recordings.values() if len(made) > 2]
    assert replays
    for recorded, *later in replays:
        assert all(made == recorded for made in later)
        assert not [
            operation for operation, _ in recorded if torch.Tag.data_dependent_output in operation.tags
        ]


@needs_gpu
def test_mixed_precision_on_a_gpu_ends_where_the_cpu_does():
    assert np.vecdot(dsrm_vectors("cuda", 60), dsrm_vectors("cpu", 60)).min() > 0.99
    assert cosines(fit_dcnn("cuda")) == pytest.approx(cosines(fit_dcnn("cpu")), abs=0.05)


@needs_gpu
def test_training_on_a_gpu_repeats_with_its_seed():
    assert np.array_equal(dsrm_vectors("cuda"), dsrm_vectors("cuda"))
    assert np.array_equal(cosines(fit_dcnn("cuda")), cosines(fit_dcnn("cuda")))


@needs_gpu
def test_a_dcnn_from_a_gpu_serves_on_a_cpu(tmp_path):
    deep = fit_dcnn("cuda")
    deep.save(tmp_path)
    loaded = DeepCrowdFeatures.load(tmp_path, Settings(Path(), device="cpu"))
    assert cosines(loaded) == pytest.approx(cosines(deep), abs=1e-3)


@needs_gpu
def test_the_encoder_on_a_gpu_agrees_with_the_cpu(tmp_path):
    from transformers import BertConfig, BertModel, BertTokenizerFast

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *" ".join(TOPICS).split()]
    config = BertConfig(vocab_size=len(tokens), hidden_size=48, num_hidden_layers=2, intermediate_size=64)
    BertModel(config).save_pretrained(tmp_path / "model")
    BertTokenizerFast(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(tmp_path / "model")
    gpu, cpu = (Encoder(Settings(tmp_path / d, str(tmp_path / "model"), device=d)) for d in ("cuda", "cpu"))
    assert gpu.texts(TOPICS) == pytest.approx(cpu.texts(TOPICS), abs=0.01)
    assert gpu.contexts(DOCUMENTS).nearby == pytest.approx(cpu.contexts(DOCUMENTS).nearby, abs=0.01)


@needs_gpu
def test_best_suggests_the_same_wherever_it_is_trained_or_served(tmp_path):
    index = pytest.importorskip("annotation.search").NameIndex.build(tmp_path / "names", KB.entities)
    settings = {d: Settings(tmp_path, "", crowd_dimensions=16, device=d) for d in ("cpu", "cuda")}

    def chances(trained_on, served_on):
        served = linker.Linker(KB, index, settings[served_on], tmp_path / trained_on, list)
        found = zip(served.suggest(DOCUMENTS), DOCUMENTS, strict=True)
        return [suggestion[document.mentions[0].gold] for [suggestion], document in found]

    for device in settings:
        run = linker.train(KB, index, DOCUMENTS, settings[device], tmp_path / device, None, no_progress)
        assert run.metrics["device"] == device
    assert chances("cuda", "cpu") == pytest.approx(chances("cuda", "cuda"), abs=0.02)
    assert chances("cuda", "cuda") == pytest.approx(chances("cpu", "cpu"), abs=0.05)


@pytest.mark.parametrize("sparse", [True, False])
def test_row_adam_equals_torchs_sparse_adam(sparse):
    ours = torch.nn.Embedding(9, 4, sparse=sparse)
    theirs = copy.deepcopy(ours)
    theirs.sparse = True
    row_adam, sparse_adam = steps.RowAdam(ours.weight), torch.optim.SparseAdam(theirs.parameters(), 0.1)
    for rows in torch.tensor([[0, 1, 1], [2, 1, 5], [5, 0, 7]]):
        for table in (ours, theirs):
            table(rows).square().sum().backward()
        row_adam.descend(torch.tensor(0.1))
        sparse_adam.step()
        sparse_adam.zero_grad()
    assert torch.allclose(ours.weight, theirs.weight, atol=1e-5)
