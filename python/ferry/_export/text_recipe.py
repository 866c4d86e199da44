"""The recipe of a Hugging Face text model: its tokenizer, and where its texts are cut."""

import json
from typing import Any

from ferry import _core
from ferry._texts import tokenize

from .errors import require
from .recipe import NoEquivalentError, Recipe
from .sentence_pooling import file_in

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json")
_SAMPLES = (
    "The ferry's 2 decks, at 10:45.",
    "  Déjà vu\tÜber\u00a0naïve\n",
    "渡し船 паром 🙂",
    "word " * 3000,
)


def read_text_recipe(repo: str, model: Any) -> Recipe | None:
    """Nothing if the repository has no tokenizer. It is checked against transformers' own."""
    if not any(file_in(repo, name) for name in _TOKENIZER_FILES):
        return None
    tokenizer = require("transformers").AutoTokenizer.from_pretrained(repo, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise NoEquivalentError(f"{type(tokenizer).__name__} has no tokenizer.json")
    backend = tokenizer.backend_tokenizer
    sentence_settings = _settings(repo, "sentence_bert_config.json")
    if sentence_settings.get("do_lower_case"):
        steps = require("tokenizers.normalizers")
        backend.normalizer = steps.Sequence(
            [steps.Lowercase(), *filter(None, [backend.normalizer])]
        )
    length = min(
        sentence_settings.get("max_seq_length") or tokenizer.model_max_length, _positions(model)
    )
    backend.enable_truncation(length, direction=tokenizer.truncation_side)
    backend.enable_padding(
        pad_id=tokenizer.pad_token_id or getattr(model.config, "pad_token_id", 0) or 0
    )
    prompts = _settings(repo, "config_sentence_transformers.json")
    recipe = {
        "version": 2,
        "input": "text",
        "max_length": length,
        "prefix": (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"), ""),
        "tokenizer": backend.to_str(),
    }
    _check(recipe, tokenizer)
    return recipe


def _check(recipe: Recipe, tokenizer: Any) -> None:
    try:
        ours = tokenize(_SAMPLES, recipe)
    except _core.Error as error:
        raise NoEquivalentError(str(error)) from None
    for text, ids in zip(_SAMPLES, ours, strict=True):
        if ids != tokenizer.encode(
            recipe["prefix"] + text, truncation=True, max_length=recipe["max_length"]
        ):
            raise NoEquivalentError(
                f"{type(tokenizer).__name__} gives other tokens than its tokenizer.json "
                f"for {text[:40]!r}"
            )


def _positions(model: Any) -> int:
    """RoBERTa's family numbers its positions from after the padding's."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    count = getattr(model.config, "max_position_embeddings", 0)
    return int((count if count > 0 else 1 << 20) - (0 if padding is None else padding + 1))


def _settings(repo: str, name: str) -> dict[str, Any]:
    file = file_in(repo, name)
    return dict(json.loads(file.read_bytes())) if file else {}
