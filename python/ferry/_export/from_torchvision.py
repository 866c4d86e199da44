"""torchvision:NAME, or torchvision:NAME.WEIGHTS"""

import difflib
import inspect
import sys
from pathlib import Path
from typing import Any

import torch

from .checkpoint import Checkpoint
from .errors import refuse, require, summary
from .source import Source

_TASKS = {"segmentation": "segment", "detection": "detect"}
# With their COCO_V1 weights, torchvision sets the epsilon of the backbone's BatchNorms to 0.
_WITHOUT_EPSILON = {
    f"{name}_resnet50_fpn" for name in ("fasterrcnn", "maskrcnn", "keypointrcnn", "retinanet")
}


def from_torchvision(name: str, checkpoint: Checkpoint | None) -> Source:
    models = require("torchvision.models")
    title = f"torchvision:{name}"
    architecture, _, tag = name.partition(".")
    if architecture not in models.list_models():
        near = difflib.get_close_matches(architecture, models.list_models())
        advice = f"did you mean {' or '.join(near)}?" if near else "see its list_models()"
        refuse(f"{title}: torchvision has no such model; {advice}")
    choices = models.get_model_weights(architecture).__members__
    weights = choices.get(tag.upper() or "DEFAULT")
    if weights is None:
        refuse(f"{title}: there are no such weights; there are {', '.join(choices)}")

    builder = models.get_model_builder(architecture)
    transform = weights.transforms()
    labels = list(weights.meta.get("categories", []))
    is_detector = builder.__module__.split(".")[2] == "detection"
    side = getattr(transform, "crop_size", [224])[0]
    source = Source(
        _fitted(builder, len(labels), checkpoint) if checkpoint else _fetched(builder, weights),
        title,
        image_shape=(3, side, side),
        # A detector returns a list, with an entry for each image.
        batch=1 if is_detector else "batch",
        wanted_outputs=["out"],
    )
    note_torchvision_task(source)
    # A classifier's architecture may have been trained for any task that gives a row of numbers.
    if not source.task and not checkpoint:
        source.task, source.task_origin = "classify", f"from the metadata of {weights}"
    if checkpoint and architecture in _WITHOUT_EPSILON and weights.name == "COCO_V1":
        _drop_epsilon_if_frozen(source.module, checkpoint)
    # A detector resizes and normalizes within itself, however it was trained.
    if not checkpoint or is_detector:
        source.transform, source.transform_name = transform, f"the transform of {weights}"
    if not checkpoint:
        source.labels = labels
    return source


def note_torchvision_task(source: Source) -> None:
    """Its detectors and segmentation models are classes of their own."""
    kind = type(source.module)
    library, _, family = kind.__module__.rpartition(".")[0].rpartition(".")
    if library != "torchvision.models" or family not in _TASKS:
        return
    source.task, source.task_origin = _TASKS[family], f"from torchvision's {kind.__name__}"
    if source.task == "detect":
        source.meaning = {"head": "lists", "boxes": {"form": "xyxy", "units": "pixels"}}


def _fetched(builder: Any, weights: Any) -> torch.nn.Module:
    try:
        return builder(weights=weights, progress=sys.stderr.isatty())
    except Exception as error:
        place = Path(torch.hub.get_dir()) / "checkpoints" / weights.url.rpartition("/")[2]
        if place.exists():
            refuse(f"{place}: cannot be loaded: {summary(error)}; delete it to download it again")
        refuse(
            f"{weights}: cannot be downloaded: {summary(error)}; "
            f"save {weights.url} as {place}, or give weights with --checkpoint"
        )


def _fitted(builder: Any, usual_classes: int, checkpoint: Checkpoint) -> torch.nn.Module:
    parameters = inspect.signature(builder).parameters
    options: dict[str, Any] = {}
    if "weights_backbone" in parameters:
        options["weights_backbone"] = None
    if "aux_loss" in parameters:
        options["aux_loss"] = checkpoint.mentions("aux_classifier")
    if builder.__name__ in ("googlenet", "inception_v3"):
        options["aux_logits"] = checkpoint.mentions("aux1") or checkpoint.mentions("AuxLogits")
        options |= {"init_weights": False, "transform_input": True}
        checkpoint.journal.warn(
            f"{checkpoint.path}: does not say whether {builder.__name__} rescales its input; "
            "exported with transform_input=True, as when fine-tuned from torchvision's weights. "
            "If it was trained from scratch, build it in a function and export FILE.py:NAME"
        )
    return checkpoint.build(lambda count: builder(num_classes=count, **options), usual_classes)


def _drop_epsilon_if_frozen(detector: torch.nn.Module, checkpoint: Checkpoint) -> None:
    """Only a detector that began from trained weights has frozen BatchNorms (no batch count)."""
    norms = [part for part in detector.modules() if isinstance(part, torch.nn.BatchNorm2d)]
    needs_epsilon = any(norm.get_buffer("running_var").min() <= 0 for norm in norms)
    if checkpoint.mentions("num_batches_tracked") or needs_epsilon:
        return
    for norm in norms:
        norm.eps = 0.0
    checkpoint.journal.warn(
        f"{checkpoint.path}: does not hold its BatchNorm epsilon; exported with 0, as when "
        "fine-tuned from torchvision's COCO weights. If only its backbone was pretrained, build "
        "it in a function and export FILE.py:NAME"
    )
