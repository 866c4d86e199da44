"""Attention for opsets before 14, where PyTorch's exporter has none."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

FIRST_OPSET_WITH_ATTENTION = 14


@contextmanager
def plain_attention() -> Iterator[None]:
    functional = torch.nn.functional
    fused = functional.scaled_dot_product_attention
    functional.scaled_dot_product_attention = _attend
    try:
        yield
    finally:
        functional.scaled_dot_product_attention = fused


def _attend(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
) -> torch.Tensor:
    scores = query @ key.transpose(-2, -1) * (scale or int(query.shape[-1]) ** -0.5)
    if is_causal:
        attn_mask = torch.arange(query.shape[-2])[:, None] >= torch.arange(key.shape[-2])
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores = scores.masked_fill(~attn_mask, -torch.inf)
    elif attn_mask is not None:
        scores = scores + attn_mask
    return scores.softmax(-1) @ value
