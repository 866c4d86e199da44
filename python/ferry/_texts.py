"""Texts, in the forms that Python programs hold them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from ferry import _core
from ferry._images import RecipeSource, recipe_json

TextPair: TypeAlias = tuple[str, str]


def tokenize(texts: Sequence[str | TextPair], recipe: RecipeSource) -> list[list[int]]:
    """The token ids that a model with this recipe is fed for each text or pair, with no padding."""
    if isinstance(texts, str):
        raise _core.Error("tokenize takes a list of texts; put the one in brackets")
    encoded = [utf8_pair(each) if is_pair(each) else (utf8(each), None) for each in texts]
    return _core.tokenize(encoded, recipe_json(recipe))


def utf8(text: Any) -> bytes:
    """A lone surrogate passes, for the tokenizer to refuse by its place."""
    if isinstance(text, str):
        return text.encode(errors="surrogatepass")
    if isinstance(text, bytes):
        return text
    raise _core.Error(f"the model takes texts, and got {type(text).__name__}")


def is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2


def utf8_pair(pair: Any) -> tuple[bytes, bytes]:
    if not is_pair(pair):
        raise _core.Error(f"expected a pair of texts, got {type(pair).__name__}")
    return utf8(pair[0]), utf8(pair[1])
