import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from annotation.records import Document, Mention
from learning.linking.dcnn import Dcnn, Layer, dynamic_k, encode, k_max
from learning.linking.dcnn_texts import WINDOW, Passage, as_texts, mention_passages
from learning.linking.word_vectors import WORD_DIMENSIONS, WordVectors

VECTORS = WordVectors([], np.zeros((0, WORD_DIMENSIONS)))


def texts_of(*lengths):
    passages = [Passage([f"w{n}x{length}" for n in range(length)], 0, min(2, length)) for length in lengths]
    return as_texts(passages, VECTORS, torch.device("cpu"))


def plain_k_max(values, k):
    return values.gather(-1, values.topk(k).indices.sort().values)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-99, 99), min_size=1, max_size=55, unique=True), st.integers(1, 55))
def test_k_max_keeps_the_largest_values_in_their_order(numbers, k):
    values, k = torch.tensor([numbers]) / 7, min(k, len(numbers))
    assert torch.equal(k_max(values, k), plain_k_max(values, k))


def test_k_max_takes_each_of_several_equal_values_once():
    values = torch.zeros(1, 5, requires_grad=True)
    k_max(values, 3).sum().backward()
    assert sorted(values.grad[0].tolist()) == [0, 0, 1, 1, 1]


def test_k_falls_with_depth():
    assert [dynamic_k(layer, 50) for layer in (1, 2, 3)] == [34, 17, 4]


def test_a_layer_equals_convolution_then_folding_then_pooling_then_tanh():
    torch.manual_seed(0)
    layer, values = Layer(rows=4, maps_in=3, maps_out=2, kernel=5), torch.randn(4, 6, 3, 9)
    torch.nn.init.normal_(layer.biases)
    kernels = layer.kernels.view(4, 3, 2, 5).transpose(1, 2).flip(3)  # conv1d does not flip its kernel
    rows = [functional.conv1d(values[row], kernels[row], padding=4) for row in range(4)]
    folded = torch.stack([rows[0] + rows[1], rows[2] + rows[3]]) + layer.biases
    assert torch.allclose(layer(values, 4), plain_k_max(folded, 4).tanh(), atol=1e-4)


def test_an_untrained_network_returns_the_text_vector():
    torch.manual_seed(0)
    network, texts = Dcnn(torch.from_numpy(VECTORS.table), 5), texts_of(1, 12, 13, 50)
    assert encode(network, texts) == pytest.approx(encode(network.text_vectors, texts), abs=0.03)


def test_a_text_has_the_same_features_in_any_batch():
    torch.manual_seed(0)
    network = Dcnn(torch.from_numpy(VECTORS.table), 5)
    torch.nn.init.normal_(network.output.weight)
    alone = [encode(network, texts_of(length))[0] for length in (40, 0, 3, 20)]
    assert encode(network, texts_of(40, 0, 3, 20)) == pytest.approx(np.array(alone), abs=0.02)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 119), st.integers(1, 70)), max_size=4))
def test_a_window_marks_its_own_mention_even_where_mentions_overlap(spans):
    words = [f"w{number:03}" for number in range(200)]
    mentions = [Mention(5 * first, 5 * (first + count) - 1) for first, count in spans]
    passages = mention_passages(Document("d", " ".join(words), mentions=mentions))
    for (first, count), passage in zip(spans, passages, strict=True):
        assert len(passage.words) == WINDOW
        assert passage.words[passage.start : passage.end] == words[first : first + min(count, WINDOW)]
