import pytest

from annotation.candidates import detect
from annotation.errors import InputError
from annotation.records import Answer, Document, Mention, Outcome
from learning.linking.detection import MentionFilter, ner_mentions

TEXT = "They sailed to Port Vela and ate Turkey pie."
PORT, PIE = (15, 24), (33, 39)


def answered(span, *outcomes):
    return Mention(*span, answers=[Answer(worker, [], outcome) for worker, outcome in enumerate(outcomes)])


def given_spans(count):
    return [Document(str(number), TEXT, mentions=[Mention(*PORT)]) for number in range(count)]


def kept(mention_filter, index):
    text = "We ate Turkey pie in Port Vela today."
    return [text[m.start : m.end] for m in mention_filter.keep(text, detect(text, index))]


def test_filter_learns_from_given_spans(index):
    assert kept(MentionFilter.fit(given_spans(40), index), index) == ["Port Vela"]


def test_spans_that_mark_only_some_mentions_give_no_filter(index):
    partly = [Document(str(n), TEXT, mentions=[Mention(*(PORT, PIE)[n % 2])]) for n in range(80)]
    assert MentionFilter.fit(partly, index) is None


def test_filter_learns_from_the_majority_of_bad_span_answers(index):
    mentions = [
        answered(PORT, Outcome.BAD_SPAN, Outcome.NONE, Outcome.NOT_IN_KB),
        answered(PIE, Outcome.BAD_SPAN, Outcome.UNSURE),
    ]
    documents = [Document(str(number), TEXT, mentions=mentions, detected=True) for number in range(40)]
    assert kept(MentionFilter.fit(documents, index), index) == ["Port Vela"]


def test_few_examples_or_unanswered_detections_give_no_filter(index):
    unanswered = [Document(str(n), TEXT, mentions=[Mention(*PORT)], detected=True) for n in range(40)]
    assert MentionFilter.fit(given_spans(5) + unanswered, index) is None


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    """A BERT with a window of 32 tokens that tags `Port Vela`, and nothing else, as a place."""
    import torch
    from transformers import BertConfig, BertForTokenClassification, BertTokenizerFast

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "Port", "Ve", "##la"]
    tags = torch.tensor([0, 0, 0, 0, 0, 1, 2, 2])
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=3,
        num_hidden_layers=0,
        num_attention_heads=1,
        max_position_embeddings=32,
        id2label={0: "O", 1: "B-LOC", 2: "I-LOC"},
    )
    torch.manual_seed(0)
    model = BertForTokenClassification(config)
    model.bert.embeddings.word_embeddings.weight.data = 10 * torch.eye(3)[tags]
    model.classifier.weight.data = torch.eye(3)
    folder = tmp_path_factory.mktemp("ner")
    vocabulary = {token: number for number, token in enumerate(tokens)}
    for name, saved in {"tagger": model, "encoder": model.bert}.items():
        saved.save_pretrained(folder / name)
        BertTokenizerFast(vocab=vocabulary, do_lower_case=False).save_pretrained(folder / name)
    return folder


def test_ner_model_reads_texts_longer_than_its_window(tiny_model):
    sentence = "😀 they sailed to Port Vela today. "
    long, blank, plain = ner_mentions(str(tiny_model / "tagger"), [sentence * 30, " ", "no names"], "cpu")
    starts = range(sentence.index("Port"), len(sentence) * 30, len(sentence))
    assert (long, blank, plain) == ([Mention(start, start + 9) for start in starts], [], [])


@pytest.mark.parametrize(
    ("name", "message"), [("encoder", "not trained for NER"), ("", "could not be loaded")]
)
def test_unusable_ner_model_is_refused(tiny_model, name, message):
    with pytest.raises(InputError, match=message):
        ner_mentions(str(tiny_model / name), ["Port Vela"], "cpu")
