"""hf:REPO, or a folder that save_pretrained wrote. A repository's own code is never run."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .checkpoint import Checkpoint
from .errors import refuse, require, summary
from .recipe import NoEquivalentError
from .sentence_pooling import add_sentence_pooling, file_in
from .source import Source
from .text_recipe import read_text_recipe

# A model with one of these heads also returns hidden states, which nobody deploys.
_HEAD_OUTPUTS = (
    "logits",
    "pred_boxes",
    "pred_masks",
    "start_logits",
    "end_logits",
    "class_queries_logits",
    "masks_queries_logits",
)
_TASKS = {"ForObjectDetection": "detect", "Segmentation": "segment"}
_CLASSIFIERS = ("ForImageClassification", "ForSequenceClassification")
_PROBLEMS = {
    "single_label_classification": "classify",
    "multi_label_classification": "multilabel",
    "regression": "regress",
}


def from_huggingface(repo: str, checkpoint: Checkpoint | None) -> Source:
    transformers = require("transformers")
    title = f"hf:{repo}"
    with _loading(title):
        config = transformers.AutoConfig.from_pretrained(repo, trust_remote_code=False)
        declared = (config.architectures or [""])[0]
        kind = getattr(transformers, declared, None) or transformers.MODEL_MAPPING[type(config)]
        # sentence-transformers loads the bare encoder, whatever it was pretrained as.
        if declared.endswith(("ForMaskedLM", "ForPreTraining")) and file_in(repo, "modules.json"):
            kind = transformers.MODEL_MAPPING[type(config)]
    takes_text = kind.main_input_name == "input_ids" and not config.is_encoder_decoder
    if not takes_text and kind.main_input_name != "pixel_values":
        refuse(
            f"{title}: {kind.__name__} is neither an image model nor a text encoder; "
            "load it in Python and call ferry.export(model, example, FILE) with its inputs"
        )
    config.use_cache, config.return_dict = False, True

    module: Any = _fitted(kind, config, checkpoint) if checkpoint else _fetched(kind, config, repo)
    source = Source(module, title, wanted_outputs=_HEAD_OUTPUTS)
    if not checkpoint and "For" in kind.__name__:
        names = [str(name) for _, name in sorted(config.id2label.items())]
        source.labels = [] if all(name.startswith("LABEL_") for name in names) else names
    note_huggingface_task(source, is_retrained=checkpoint is not None)
    if takes_text:
        with _loading(title):
            add_sentence_pooling(source, repo)
        try:
            source.text_recipe = read_text_recipe(repo, module)
        except (NoEquivalentError, OSError, ValueError, ImportError) as fault:
            source.warnings.append(f"{title}: the file has no tokenizer, and takes arrays: {fault}")
        source.example = _text_example(config)
        source.shapes = [("batch", "sequence")] * len(source.example)
        return source

    side = getattr(config, "image_size", 224)
    height, width = side if isinstance(side, list | tuple) else (side, side)
    source.image_shape = (getattr(config, "num_channels", 3), height, width)
    source.input_names = ["pixel_values"]
    if not checkpoint and transformers.utils.has_file(repo, "preprocessor_config.json"):
        with _loading(title):
            source.transform = transformers.AutoImageProcessor.from_pretrained(
                repo, trust_remote_code=False
            )
        source.transform_name = type(source.transform).__name__
    return source


def note_huggingface_task(source: Source, *, is_retrained: bool) -> None:
    """A config that does not name its problem says nothing of what other weights were taught."""
    model: Any = source.module
    if not any(kind.__name__ == "PreTrainedModel" for kind in type(model).__mro__):
        return
    name, config = type(model).__name__, model.config
    source.task_origin = f"from the config's {name}"
    source.task = next((task for word, task in _TASKS.items() if word in name), None)
    if source.task == "detect":
        source.class_count = config.num_labels
    elif any(word in name for word in _CLASSIFIERS):
        if problem := getattr(config, "problem_type", None):
            source.task, source.task_origin = _PROBLEMS[problem], "from the config's problem_type"
        elif not is_retrained and config.num_labels > 1:
            source.task = "classify"
        elif not is_retrained and "Sequence" in name:  # A reranker's one score.
            source.task = "regress"
    elif name.endswith(("Model", "WithProjection")) and model.main_input_name == "pixel_values":
        source.task = "embed"


@contextmanager
def _loading(title: str) -> Iterator[None]:
    logging = require("transformers.utils.logging")
    had_bars = logging.is_progress_bar_enabled()
    logging._tqdm_active = False  # Its public switch would hide the download's progress too.
    try:
        yield
    except Exception as error:
        if "trust_remote_code" in str(error):
            refuse(
                f"{title}: needs the repository's own code, which ferry does not run; if you "
                "trust it, load it in Python and call ferry.export(model, example, FILE)"
            )
        refuse(f"{title}: cannot be loaded: {summary(error)}; check the name and the network")
    finally:
        logging._tqdm_active = had_bars


def _fetched(kind: Any, config: Any, repo: str) -> torch.nn.Module:
    with _loading(f"hf:{repo}"):
        module, loading = kind.from_pretrained(repo, config=config, output_loading_info=True)
    missing = sorted(key for key in loading["missing_keys"] if "num_batches_tracked" not in key)
    if missing and all(key.startswith("pooler.") for key in missing):
        module.pooler = None
    elif missing:
        refuse(
            f"hf:{repo}: has no weights for {', '.join(missing[:5])}, so {kind.__name__} would "
            "be partly random; give trained weights with --checkpoint"
        )
    return module.float()


def _fitted(kind: Any, config: Any, checkpoint: Checkpoint) -> torch.nn.Module:
    def make(classes: int) -> torch.nn.Module:
        counted = copy.deepcopy(config)
        counted.num_labels = classes
        return kind(counted)

    return checkpoint.build(make, config.num_labels)


def _text_example(config: Any) -> dict[str, torch.Tensor]:
    """Two rows, one of them padded, so that the trace cannot skip the mask."""
    length = min(12, getattr(config, "max_position_embeddings", 512) // 2)
    generator = torch.Generator().manual_seed(0)
    mask = torch.ones(2, length, dtype=torch.int64)
    mask[1, length // 2 :] = 0
    example = {
        "input_ids": torch.randint(config.vocab_size, (2, length), generator=generator),
        "attention_mask": mask,
    }
    if getattr(config, "type_vocab_size", 0) > 1:
        example["token_type_ids"] = 1 - mask
    return example
