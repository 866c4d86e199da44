"""Lets torchvision's R-CNNs be traced into a file that takes every image."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def with_a_spare_proposal(module: torch.nn.Module) -> Iterator[None]:
    """A traced R-CNN fails on an image for which it proposes no region, such as a blank one.

    A proposal with no area prevents that and changes no result, since its boxes have none either,
    and the model drops those.
    """
    heads = getattr(sys.modules.get("torchvision.models.detection.roi_heads"), "RoIHeads", ())
    with ExitStack() as hooks:
        for part in module.modules():
            if isinstance(part, heads):
                hooks.enter_context(part.register_forward_pre_hook(_add_proposal))
        yield


def _add_proposal(_: torch.nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    features, proposals, *rest = arguments
    return features, [torch.cat([each, each.new_zeros(1, 4)]) for each in proposals], *rest
