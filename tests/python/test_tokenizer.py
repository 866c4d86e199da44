"""Token ids, against Hugging Face's tokenizers."""

import json
import re

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

import ferry
from text_models import published_tokenizer, random_texts, recipe_for, tiny_tokenizer


def assert_same_ids(tokenizer, texts, max_length=512):
    recipe = recipe_for(tokenizer, max_length)
    tokenizer.no_padding()
    direction = (tokenizer.truncation or {}).get("direction", "right")
    tokenizer.enable_truncation(max_length, direction=direction)
    expected = [each.ids for each in tokenizer.encode_batch(texts)]
    actual = ferry.tokenize(texts, recipe)
    assert [text for text, a, b in zip(texts, actual, expected, strict=True) if a != b][:3] == []


@pytest.mark.parametrize(
    "repo",
    [
        "google-bert/bert-base-uncased",
        "FacebookAI/roberta-base",
        pytest.param("google-bert/bert-base-multilingual-cased", marks=pytest.mark.full),
        pytest.param("FacebookAI/xlm-roberta-base", marks=pytest.mark.full),
        pytest.param("sentence-transformers/all-mpnet-base-v2", marks=pytest.mark.full),
        pytest.param("openai-community/gpt2", marks=pytest.mark.full),
        "google-t5/t5-small",
    ],
)
def test_published_tokenizers_on_many_scripts(repo):
    tokenizer, texts = published_tokenizer(repo), random_texts(10_000)
    assert_same_ids(tokenizer, texts)
    for max_length in (21, 40):
        assert_same_ids(tokenizer, list(zip(texts[:500], texts[500:1000], strict=True)), max_length)


def trained(model, trainer, normalizer=None, splitter=None):
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    tokenizer.train_from_iterator(random_texts(300, seed=1), trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A <unk>", special_tokens=[("<unk>", 0)]
    )
    return tokenizer


BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
STEPS = [
    (n.Sequence([n.NFD(), n.Lowercase(), n.StripAccents()]), p.Whitespace()),
    (n.Sequence([n.NFKC(), n.Strip()]), p.Sequence([p.WhitespaceSplit(), p.Digits(True)])),
    (n.Replace(Regex(r"\s+"), " "), p.Sequence([p.Punctuation(), p.Digits()])),
    (n.NFC(), p.ByteLevel(add_prefix_space=True)),
    (n.Replace("a", "--"), p.Metaspace(prepend_scheme="first")),
    *((None, p.Split(Regex("[aeiou ]"), behavior)) for behavior in BEHAVIORS),
    (None, p.Split(Regex(r"(?i:'ll)|\p{L}+|\p{N}{1,3}"), "removed", invert=True)),
]


@pytest.mark.parametrize(("normalizer", "splitter"), STEPS)
def test_each_step_with_byte_pairs(normalizer, splitter):
    trainer = trainers.BpeTrainer(
        vocab_size=3000, special_tokens=["<unk>"], end_of_word_suffix="</w>", show_progress=False
    )
    tokenizer = trained(models.BPE(unk_token="<unk>"), trainer, normalizer, splitter)
    tokenizer.add_tokens(
        [AddedToken("don", single_word=True), AddedToken("<mask>", lstrip=True, rstrip=True)]
    )
    assert_same_ids(tokenizer, random_texts(600, seed=1))


def test_the_end_is_kept_where_the_tokenizer_says_so():
    tokenizer = tiny_tokenizer()
    tokenizer.enable_truncation(5, direction="left")
    assert_same_ids(tokenizer, ["red green blue the red", ("red red blue", "the green")], 6)


def test_a_word_of_a_megabyte():
    assert_same_ids(published_tokenizer("FacebookAI/roberta-base"), ["ab" * 2**19, " " * 2**20])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (
            {"model": {"type": "WordLevel", "vocab": {}}},
            "has the model WordLevel, which ferry lacks",
        ),
        ({"model": {"type": "BPE", "byte_fallback": True}}, "BPE with byte_fallback"),
        ({"normalizer": {"type": "Nmt"}}, "has the normalizer Nmt"),
        ({"pre_tokenizer": {"type": "UnicodeScripts"}}, "has the pre-tokenizer UnicodeScripts"),
        ({"post_processor": {"type": "Other"}}, "has the post-processor Other"),
        ({"model": {"type": "WordPiece"}}, "is not a whole tokenizer.json"),
        ({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "("}}}, "has the pattern ("),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w"}}, "damaged"),
        ({"normalizer": json.loads("[" * 99 + "]" * 99)}, "is nested too deeply"),
    ],
)
def test_any_other_is_refused_by_name(change, said):
    recipe = recipe_for(tiny_tokenizer())
    recipe["tokenizer"] = json.dumps(json.loads(recipe["tokenizer"]) | change)
    with pytest.raises(ferry.Error, match=re.escape(said)):
        ferry.tokenize(["red"], recipe)
