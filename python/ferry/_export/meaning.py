"""Decides a model's task and labels: from what is stated or proved, and never from a guess."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ferry import _core
from ferry._images import recipe_of

from .cases import Plan
from .errors import raise_if_ours, refuse
from .journal import Journal
from .network import Array
from .recipe import Recipe, as_dict
from .report import TaskReport
from .request import Request
from .source import Source

_OF_THE_OUTPUTS = ("outputs", "scores", "head", "boxes", "keypoints")


def given_labels(request: Request, stated: Recipe | None) -> list[str]:
    if isinstance(request.labels, str | os.PathLike):
        return _core.read_labels(request.labels)
    if isinstance(request.labels, Mapping | set | frozenset):
        refuse("labels must be a list in class order, such as dataset.classes, or a file")
    if request.labels is not None:
        return [str(label) for label in request.labels]
    return list((stated or {}).get("labels") or [])


def choose_task(
    request: Request, source: Source, stated: _core.Recipe | None, plan: Plan, labels: list[str]
) -> TaskReport:
    """`labels` are the user's."""
    in_recipe = (as_dict(stated) or {}).get("task", "raw")
    if request.task:
        return TaskReport(request.task, "as asked")
    if stated and stated.states_task:
        return TaskReport(in_recipe, "from the recipe")
    if source.task:
        return TaskReport(source.task, source.task_origin)
    if request.head:
        return TaskReport("detect", "since a head was given")
    if proved := _by_softmax(plan, labels):
        return proved
    if in_recipe != "raw":
        return TaskReport(in_recipe, "from the recipe")
    if _by_data(request, plan, labels):
        return TaskReport("classify", "since the data has one class for each image")
    if labels:
        refuse(
            f"{source.name}: has labels, but nothing shows what its outputs mean; say so with "
            "--task (task= in Python): classify for one class in each image, multilabel for any "
            "number of them, regress for measurements, detect, or segment"
        )
    return TaskReport("raw", "nothing shows what the outputs mean; --task says it")


def check_label_count(
    request: Request, source: Source, task: str, plan: Plan, labels: list[str]
) -> None:
    """Before the long work. Labels belong to any output that has as many classes."""
    allowed = [count for output in plan.traced.expected for count in _label_counts(task, output)]
    if task == "detect" and source.class_count:
        allowed = [source.class_count, plan.traced.expected[0].shape[-1]]
    if labels and allowed and len(labels) not in allowed and 0 not in allowed:
        origin = request.labels if isinstance(request.labels, str | os.PathLike) else "the labels"
        refuse(
            f"{origin}: {len(labels)} names, but {source.name} has {allowed[0]} classes; "
            "give one name for each class, in class order"
        )


def with_meaning(
    preparation: Recipe | None,
    stated: Recipe | None,
    request: Request,
    source: Source,
    task: TaskReport,
    plan: Plan,
    labels: list[str],
) -> str | None:
    """The whole recipe as JSON, unless it would say nothing."""
    if not preparation and task.name == "raw" and not labels:
        return None
    recipe = preparation or {"version": 2, "input": "arrays"}
    if task.name == source.task:
        recipe = recipe | source.meaning | _detr_head(source, plan.traced.expected[0])
        if source.answer_index is not None:
            recipe["outputs"] = {"answer": plan.output_names[source.answer_index]}
    if task.answer:
        recipe = recipe | {"outputs": {"answer": task.answer}}
    recipe = recipe | {key: stated[key] for key in _OF_THE_OUTPUTS if stated and key in stated}
    whole = recipe_of(recipe | {"task": task.name, "labels": labels})
    assert whole is not None
    return request.meaning().applied_to(whole).to_json()


def settle(
    model: _core.ExportedModel, name: str, task: TaskReport, is_asked: bool, journal: Journal
) -> TaskReport:
    """Completes the file's recipe. Outputs that do not suit what the user asked for stop it."""
    try:
        recipe = json.loads(model.settle_recipe(name))
    except _core.Error as error:
        raise_if_ours(error)
        text = str(error) if str(error).startswith(name) else f"{name}: {error}"
        # A detector may find nothing in the example, and images may yet tell its layout.
        if is_asked and task.name not in ("detect", "pose", "obb"):
            refuse(text)
        journal.warn(text)
        return replace(task, answer=None)
    head = [recipe.get("head"), *recipe.get("boxes", {}).values()]
    return replace(
        task,
        answer=recipe.get("outputs", {}).get("answer"),
        scores=recipe.get("scores"),
        head=",".join(filter(None, head)) or None,
    )


def _by_softmax(plan: Plan, labels: list[str]) -> TaskReport | None:
    found = []
    for index, name in enumerate(plan.output_names):
        answers = [case.expected[index] for case in (plan.traced, *plan.cases)]
        shape = answers[0].shape
        is_row = len(shape) == 2 or shape[2:] == (1, 1)
        fits = (is_row or len(shape) == 4) and len(labels) in (0, shape[1]) and shape[1] > 1
        # Beside other answers it may be only the model's attention, unless the labels are its own.
        is_alone = bool(labels) or all(each.shape == shape for each in plan.traced.expected)
        if (
            fits
            and is_alone
            and all(_is_softmax(each) for each in answers if each.ndim == len(shape))
        ):
            task = "classify" if is_row else "segment"
            found.append(TaskReport(task, "since the model ends in a Softmax", name))
    return found[0] if len(found) == 1 else None


def _is_softmax(output: Array) -> bool:
    """Or its logarithm."""
    if output.dtype.kind != "f" or output.size == 0:
        return False
    shares = np.exp(output, dtype=float) if output.max() <= 0 else output.astype(float)
    tolerance = 100 * np.finfo(output.dtype).eps if output.itemsize > 2 else 1e-2
    return bool(shares.min() >= 0 and np.allclose(shares.sum(1), 1, atol=max(tolerance, 1e-5)))


def _by_data(request: Request, plan: Plan, labels: list[str]) -> bool:
    counts = {
        count for output in plan.traced.expected for count in _label_counts("classify", output)
    }
    return bool(request.data_paths) and any(
        _core.has_one_class_each(request.data_paths, request.label_tables, labels, max(count, 2))
        for count in counts
        if count > 0 and len(labels) in (0, count)
    )


def _label_counts(task: str, output: Array) -> list[int]:
    """0 stands for any number."""
    if task == "segment":
        if output.dtype.kind != "f" or output.ndim != 4:
            return [0] if output.ndim in (3, 4) else []
        return [1, 2] if output.shape[1] == 1 else [output.shape[1], output.shape[3]]
    if task not in ("classify", "multilabel", "regress") or output.dtype.kind != "f":
        return []
    sizes = [size for size in output.shape[1:] if size != 1]
    if task == "regress":
        return [int(np.prod(sizes))]
    return [] if len(sizes) > 1 else sizes or [1]


def _detr_head(source: Source, logits: Array) -> Recipe:
    """The outputs do not say whether the last logit is a class, or stands for no object."""
    if source.class_count is None:
        return {}
    heads = {source.class_count: "detr_sigmoid", source.class_count + 1: "detr"}
    return {"head": heads.get(logits.shape[-1], "auto")}
