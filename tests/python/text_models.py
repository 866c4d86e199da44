"""Tokenizers from Hugging Face, and a model of a few nodes whose answers show its tokens."""

import random
import unicodedata
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import tiny_models as tiny

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "red", "green", "blue", "##ish", "the", "猫"]
TABLE = np.random.default_rng(0).standard_normal((len(WORDS), 3), np.float32) / 100
TABLE[4:7] += 9 * np.eye(3, dtype=np.float32)

SCRIPTS = [
    *[(0x21, 0x7E)] * 6,
    *[(0x61, 0x7A)] * 12,
    *((0xA1, 0x24F), (0x300, 0x36F), (0x370, 0x52F), (0x531, 0x556), (0x5D0, 0x5EA)),
    *((0x621, 0x669), (0x900, 0x97F), (0x985, 0x9B9), (0xB85, 0xBCD), (0xE01, 0xE5B)),
    *((0x10D0, 0x10FA), (0x1100, 0x11FF), (0x1200, 0x135A), (0x1E00, 0x1FFF), (0x2010, 0x206F)),
    *((0x2100, 0x27BF), (0x3000, 0x30FF), (0x4E00, 0x9FCC), (0xAC00, 0xD7A3), (0xF900, 0xFB4F)),
    *((0xFF01, 0xFFDC), (0x1D400, 0x1D7FF), (0x1F300, 0x1FAF8), (0x20000, 0x2A6D6)),
]
SPACES = [" "] * 12 + list("\t\n\r\x0b\x1c\x85\xa0\u1680\u180e\u2003\u2028\u202f\u3000")
SPACES += ["", "  ", " \n ", "\r\n", "\u200b", "\ufeff", "\x00", "\xad", "\ufffd"]
PHRASES = [
    "don't",
    "we'LL",
    "İstanbul",
    "ΟΔΟΣ",
    "straße",
    "👩\u200d👩\u200d👧",
    "❤️",
    "🇯🇵",
    "1,234.5",
]
PHRASES += ["[MASK]", "<mask>", "</s>", "[SEP]", "unaffable", "a" * 101, "tokenization", "e\u0301"]


def random_texts(count, seed=0):
    """Of many scripts, with emoji, odd spaces and special tokens."""
    rng = random.Random(seed)

    def word():
        if rng.random() < 0.2:
            return rng.choice(PHRASES)
        letters = (chr(rng.randint(*span)) for span in [rng.choice(SCRIPTS)] * rng.randint(1, 8))
        return "".join(each for each in letters if unicodedata.category(each) != "Cn") or "x"

    return [
        "".join(rng.choice(SPACES) + word() for _ in range(rng.randint(1, 12))) + rng.choice(SPACES)
        for _ in range(count)
    ]


def published_tokenizer(repo):
    return Tokenizer.from_str(Path(hf_hub_download(repo, "tokenizer.json")).read_text("utf-8"))


def tiny_tokenizer():
    tokenizer = Tokenizer(models.WordPiece({w: i for i, w in enumerate(WORDS)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def recipe_for(tokenizer, max_length=16, **more):
    text = {"input": "text", "tokenizer": tokenizer.to_str(), "max_length": max_length}
    return {"version": 2, **text, **more}


def save_text_model(path, task="embed", shape="n,t", values=3, **more):
    """It sums its tokens' rows of TABLE, and twice those of a pair's second text."""
    inputs = ", ".join(
        f"int64[{shape}] {name}" for name in ("input_ids", "attention_mask", "token_type_ids")
    )
    return tiny.save(
        path,
        f"""({inputs}) => (float[{shape.split(",")[0]},{values}] y) {{
            rows = Gather(table, input_ids)
            counts = Add(attention_mask, token_type_ids)
            floats = Cast<to = 1>(counts)
            weights = Unsqueeze(floats, last)
            weighted = Mul(rows, weights)
            y = ReduceSum<keepdims = 0>(weighted, tokens)
        }}""",
        recipe_for(tiny_tokenizer(), task=task, **more),
        table=TABLE[:, :values].copy(),
        last=np.array([2]),
        tokens=np.array([1]),
    )


def expected_row(text, second=None, max_length=16):
    tokenizer = tiny_tokenizer()
    tokenizer.enable_truncation(max_length)
    tokens = tokenizer.encode(text, second)
    return (1 + np.array(tokens.type_ids)) @ TABLE[tokens.ids]
