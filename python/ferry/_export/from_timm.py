"""timm:NAME"""

import difflib
from typing import Any

from .checkpoint import Checkpoint
from .errors import refuse, require, summary
from .source import Source


def from_timm(name: str, checkpoint: Checkpoint | None) -> Source:
    timm = require("timm")
    title = f"timm:{name}"
    architecture = name.partition(".")[0]
    if ":" not in name and not timm.is_model(architecture):
        near = difflib.get_close_matches(architecture, timm.list_models())
        advice = f"did you mean {' or '.join(near)}?" if near else "see timm.list_models()"
        refuse(f"{title}: timm has no such model; {advice}")

    try:
        module = timm.create_model(name, pretrained=checkpoint is None)
    except Exception as error:
        refuse(
            f"{title}: cannot be loaded: {summary(error)}; "
            "check the name and the network, or give weights with --checkpoint"
        )
    config = timm.data.resolve_model_data_config(module)
    shape = tuple(config["input_size"])
    if checkpoint:
        usual = module.num_classes
        fitted = checkpoint.build(
            lambda count: module if count == usual else timm.create_model(name, num_classes=count),
            usual,
        )
        return Source(fitted, title, image_shape=shape)
    return Source(
        module,
        title,
        image_shape=shape,
        transform=timm.data.create_transform(**config),
        transform_for=lambda size: timm.data.create_transform(**config | {"input_size": size}),
        transform_name="timm's transform",
        labels=_labels(timm, module),
        task="classify" if module.num_classes else "embed",
        task_origin="from timm's config",
    )


def _labels(timm: Any, module: Any) -> list[str]:
    if names := module.pretrained_cfg.get("label_names"):
        if not isinstance(names, dict):
            return list(names)
        # It maps class numbers, which JSON has made text, to names. Some may be missing.
        by_number = {int(number): str(name) for number, name in names.items()}
        return [by_number.get(index, str(index)) for index in range(module.num_classes)]
    subset = timm.data.infer_imagenet_subset(module)
    if not subset:
        return []
    info = timm.data.ImageNetInfo(subset)
    # A description lists synonyms, as in "tabby, tabby cat".
    return [info.index_to_description(index).split(",")[0] for index in range(module.num_classes)]
