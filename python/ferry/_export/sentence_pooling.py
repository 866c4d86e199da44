"""The steps that sentence-transformers runs after the encoder, so that the graph has them too."""

import json
from pathlib import Path
from typing import Any

import torch

from .errors import require
from .source import Source

_OLD_POOLING_KEYS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}


def add_sentence_pooling(source: Source, repo: str) -> None:
    """Does nothing for a repository that is not one of theirs, or for a model with a head."""
    listing = file_in(repo, "modules.json")
    if listing is None or "For" in type(source.module).__name__:
        return
    modes: list[str] = []
    steps = torch.nn.Sequential()
    for entry in json.loads(listing.read_bytes()):
        kind = entry["type"].rpartition(".")[2]
        if kind == "Pooling":
            modes = _pooling_modes(_config_of(repo, entry))
        elif kind == "Dense":
            steps += _dense(repo, entry)
        elif kind == "Normalize":
            steps.append(_Normalize())
        elif kind not in ("Transformer", "Dropout"):
            raise ValueError(f"ferry cannot put sentence-transformers' {kind} into a graph")
    if not modes:
        return
    source.module = SentenceEncoder(source.module, modes, steps)
    source.task, source.task_origin = "embed", "from sentence-transformers' modules.json"
    source.answer_index = 1


class SentenceEncoder(torch.nn.Module):
    """It has no `pooler_output`, which looks like the embedding and is not."""

    def __init__(self, model: torch.nn.Module, modes: list[str], steps: torch.nn.Module) -> None:
        super().__init__()
        self.model, self.modes, self.steps = model, modes, steps

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
    ) -> dict[str, torch.Tensor]:
        more = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        tokens = self.model(input_ids=input_ids, attention_mask=attention_mask, **more)[0]
        mask = attention_mask.unsqueeze(-1).to(tokens.dtype)
        parts = [_pooled(mode, tokens, mask) for mode in self.modes]
        pooled = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
        return {"last_hidden_state": tokens, "sentence_embedding": self.steps(pooled)}


class _Normalize(torch.nn.Module):
    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return vectors / (vectors * vectors).sum(1, keepdim=True).sqrt().clamp(min=1e-12)


def _pooled(mode: str, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    if mode == "cls":
        return tokens[:, 0]
    if mode == "max":
        return tokens.masked_fill(mask == 0, torch.finfo(tokens.dtype).min).amax(1)
    if mode in ("weightedmean", "lasttoken"):
        places = torch.ones_like(mask).cumsum(1) * mask
        mask = places if mode == "weightedmean" else mask * (places == places.amax(1, keepdim=True))
    total = mask.sum(1).clamp(min=1e-9)
    return (tokens * mask).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


def _pooling_modes(config: dict[str, Any]) -> list[str]:
    stated = config.get("pooling_mode") or [
        m for m, key in _OLD_POOLING_KEYS.items() if config.get(key)
    ]
    modes = [stated] if isinstance(stated, str) else list(stated)
    if unknown := set(modes) - _OLD_POOLING_KEYS.keys():
        raise ValueError(f"ferry does not know the pooling mode {unknown.pop()}")
    return modes


def _dense(repo: str, entry: dict[str, Any]) -> torch.nn.Sequential:
    config = _config_of(repo, entry)
    linear = torch.nn.Linear(config["in_features"], config["out_features"], config["bias"])
    if file := file_in(repo, f"{entry['path']}/model.safetensors"):
        weights = require("safetensors.torch").load_file(file)
    else:
        weights = torch.load(_needed(repo, f"{entry['path']}/pytorch_model.bin"), "cpu")
    linear.load_state_dict({key.removeprefix("linear."): each for key, each in weights.items()})
    activation = getattr(torch.nn, config["activation_function"].rpartition(".")[2])
    return torch.nn.Sequential(linear, activation())


def _config_of(repo: str, entry: dict[str, Any]) -> Any:
    return json.loads(_needed(repo, f"{entry['path']}/config.json").read_bytes())


def _needed(repo: str, name: str) -> Path:
    return Path(require("transformers.utils").cached_file(repo, name))


def file_in(repo: str, name: str) -> Path | None:
    return _needed(repo, name) if require("transformers.utils").has_file(repo, name) else None
