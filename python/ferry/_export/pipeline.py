"""The steps of an export, in order."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import NoReturn

import onnx
import torch

from ferry._core import ExportedModel

from . import onnx_file
from .cases import Case, make_plan, probes
from .check import Check, MismatchError
from .checkpoint import Checkpoint
from .checkpoint_file import refuse_to_replace_weights
from .data import Sample, read_data
from .errors import fail, raise_if_ours, refuse, summary
from .exporters import Candidate, Exporters
from .journal import Journal
from .meaning import check_label_count, choose_task, given_labels, settle, with_meaning
from .network import Network, evaluating
from .preprocessing import choose_recipe, choose_text_recipe, fit_recipe, stated_recipe
from .quantizers import with_plain_quantizers
from .rcnn import with_a_spare_proposal
from .recipe import Recipe, as_dict, shape_of
from .report import CheckReport, ExportReport
from .request import Request
from .signature import distinct_names, example_sizes, make_network
from .sources import load_source
from .user_code import UserCode


def run_pipeline(request: Request) -> ExportReport:
    newest = onnx.defs.onnx_opset_version()
    if (request.opset or 0) > newest:
        refuse(f"opset {request.opset} is unknown to onnx {onnx.__version__}; {newest} is its last")
    refuse_to_replace_weights(Path(request.output))
    journal = Journal(request.verbose, request.shows_steps)
    with ExitStack() as stack:
        stack.enter_context(journal.without_logs())
        stack.enter_context(torch.random.fork_rng(devices=[]))
        code = stack.enter_context(closing(UserCode()))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ferry-")))

        journal.step("loading the model")
        checkpoint = None
        if request.checkpoint is not None:
            checkpoint = Checkpoint.read(Path(request.checkpoint), request.weights, journal)
        source = load_source(request.model, checkpoint, code)
        journal.warnings += source.warnings
        module = stack.enter_context(evaluating(source.module))
        stack.enter_context(with_a_spare_proposal(module))
        stack.enter_context(with_plain_quantizers(module))

        journal.detail("reading the recipe")
        stated = stated_recipe(request)
        labels = given_labels(request, as_dict(stated))
        chosen = choose_recipe(request, as_dict(stated), source, code, journal)
        image = shape_of(chosen.recipe) if chosen else None
        network, inputs = make_network(module, source, request, image)
        chosen = chosen and fit_recipe(chosen, inputs, journal)
        chosen = chosen or choose_text_recipe(as_dict(stated), source)
        recipe = chosen.recipe if chosen else None

        journal.step("running the model in PyTorch")
        plan = make_plan(network, inputs, source.name, journal)
        input_names = [each.name for each in plan.inputs]
        plan.output_names = distinct_names(
            "output", request.output_names, plan.output_names, input_names
        )
        task = choose_task(request, source, stated, plan, labels)
        check_label_count(request, source, task.name, plan, labels)
        is_asked = bool(labels or request.task or request.answer or request.scores)
        labels = labels or source.labels
        whole = with_meaning(recipe, as_dict(stated), request, source, task, plan, labels)
        if checkpoint and len(inputs[0].shape) == 4:
            _warn_of_nothing_inherited(
                checkpoint, recipe, bool(labels) or task.name in ("embed", "regress")
            )
        samples = read_data(request.data_paths, plan.inputs, recipe, journal)

        exporters = Exporters(network, plan, request.opset, folder, journal)
        metadata = {"ferry.recipe": whole} if whole else {}
        candidate, model, report = _first_right(exporters, request, metadata, samples, source.name)
        task = settle(model, source.name.encode(errors="replace").decode(), task, is_asked, journal)
        journal.step("running the file as users will")
        journal.warnings += model.check_default_run()
        graph = candidate.model.graph
        kept = onnx_file.describe(graph.input, input_names)
        for name in sorted(set(input_names) - {each.name for each in kept}):
            journal.warn(f'input "{name}" is not used, so the file does not have it')
        for reason in report.reasons:
            journal.warn(f"not checked: {reason}")
        return ExportReport(
            output=str(request.output),
            bytes=model.write(request.output, request.writer()),
            opset=onnx_file.opset_of(candidate.model),
            exporter=candidate.exporter,
            inputs=kept,
            outputs=onnx_file.describe(graph.output, plan.output_names),
            recipe=chosen.report if chosen else None,
            task=task,
            labels=len(labels),
            check=report,
            warnings=journal.warnings,
        )


def _warn_of_nothing_inherited(
    checkpoint: Checkpoint, recipe: Recipe | None, is_named: bool
) -> None:
    if not recipe:
        checkpoint.journal.warn(
            f"{checkpoint.path}: does not say how images were prepared, so the file has no "
            "recipe; give --transform FILE.py:NAME, or --recipe imagenet if training used that"
        )
    if not is_named:
        checkpoint.journal.warn(
            f"{checkpoint.path}: does not name its classes, so the file has no labels; "
            "give --labels FILE and --task"
        )


def _first_right(
    exporters: Exporters,
    request: Request,
    metadata: dict[str, str],
    samples: Sequence[Sample],
    name: str,
) -> tuple[Candidate, ExportedModel, CheckReport]:
    """The first exporter's file that agrees with PyTorch."""
    network, plan = exporters.network, exporters.plan
    for candidate in exporters.candidates():
        exporters.journal.step("checking the file against PyTorch")
        path = Path(tempfile.mkdtemp(dir=exporters.folder)) / "model.onnx"
        onnx_file.tidy(candidate.model, plan, request.keep_initializers_as_inputs)
        onnx_file.save(candidate.model, metadata, path)
        fed = [value.name for value in candidate.model.graph.input]
        branches = exporters.size_branches
        more = chain(
            branches.cases,
            probes(network, plan) if exporters.branches else (),
            _cases(network, samples),
        )
        try:
            if branches.out_of_reach and not candidate.is_script:
                raise MismatchError(f"{branches.out_of_reach[0]}, and the file would not")
            onnx.checker.check_model(path)
            check = Check(path, fed, network, plan)
            report = check.run(more)
        except (MismatchError, onnx.checker.ValidationError) as fault:
            exporters.turn_down(candidate, str(fault), getattr(fault, "case", None))
            continue
        report.data_samples = len(samples) if report.outputs_compared else 0
        if not candidate.follows_branches:
            report.checked = False
            report.reasons.append(
                f"the model looks at its input's values in Python ({', '.join(exporters.branches)})"
                ", and the file does for every input what it did for the example"
            )
        return candidate, check.model, report
    _give_up(exporters, name)


def _cases(network: Network, samples: Sequence[Sample]) -> Iterator[Case]:
    for sample in samples:
        try:
            expected = [array for _, array in network.run(sample.arrays)]
        except Exception as error:
            raise_if_ours(error)
            refuse(f"{sample.title}: the model fails on it in PyTorch: {summary(error)}")
        yield Case(sample.title, sample.arrays, expected, {}, is_real=True)


def _give_up(exporters: Exporters, name: str) -> NoReturn:
    plan = exporters.plan
    if exporters.needed_opset:
        advice = f"Ask for --opset {exporters.needed_opset}, or leave the opset to ferry"
    elif any("has no ONNX form" in fault for fault in exporters.faults.values()):
        advice = (
            "Write that step with other operators, move it out of the model, or give it an ONNX "
            "form with torch.onnx.register_custom_op_symbolic before the export"
        )
    elif exporters.branches:
        advice = (
            f"The model looks at its input's values in Python ({', '.join(exporters.branches)}); "
            "write that with torch.where or torch.cond"
        )
    elif plan.traced.sizes:
        sizes = example_sizes(plan.inputs)
        flags = [
            f"--shape {each.name}:{','.join(map(str, each.shape_at(sizes)))}"
            for each in plan.inputs
            if each.shape
        ]
        cause = "If its code depends on the sizes,"
        if exporters.culprit:
            cause = (
                f"The model branches or loops on a dynamic size in Python ({exporters.culprit}); "
                "write that line so that it holds for every size, or"
            )
        advice = f"{cause} fix the sizes with {' '.join(flags)}"
    else:
        advice = "-v shows the exporters' own messages"
    faults = "".join(f"  {exporter}: {fault}\n" for exporter, fault in exporters.faults.items())
    fail(f"{name}: no exporter gave a right file, so nothing was written:\n{faults}{advice}")
