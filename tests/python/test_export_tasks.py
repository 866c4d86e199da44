"""An export's task is stated or proved, and its recipe says what the outputs mean."""

import json

import numpy as np
import pytest
import sentence_transformers
import torch
import torchvision
import transformers
from sentence_transformers.sentence_transformer import modules
from torch import nn
from torchvision import transforms as v1

import ferry
import tiny_models as tiny
from export_helpers import Function, export, metadata, run_file

SMALL = v1.Compose([v1.Resize((16, 16)), v1.ToTensor()])
ORANGE = np.full((9, 9, 3), (255, 102, 0), np.uint8)


def means(x):
    return x.mean((2, 3))


def exported(out, function, **options):
    report = export(Function(function), output=out, transform=SMALL, **options)
    return report, metadata(out)["ferry.recipe"]


@pytest.mark.parametrize("function", [means, lambda x: means(x).sigmoid(), lambda x: x * 2])
def test_labels_alone_prove_nothing(out, function):
    with pytest.raises(ferry.Error, match=r"has labels, but nothing shows.*--task"):
        exported(out, function, labels=tiny.COLOURS)
    assert not out.exists()
    report, recipe = exported(out, function)
    assert recipe["task"] == "raw" and "task    raw (nothing shows" in str(report)
    with pytest.raises(ferry.Error, match=r"task is raw.*--task"):
        ferry.Model(out).classify(ORANGE)


@pytest.mark.parametrize(
    ("function", "task", "scores"),
    [
        (lambda x: means(x).softmax(1), "classify", "probabilities"),
        (lambda x: means(x).log_softmax(1), "classify", "log_probabilities"),
        (lambda x: x.softmax(1), "segment", "probabilities"),
    ],
)
def test_a_final_softmax_is_proof(out, function, task, scores):
    report, recipe = exported(out, function, labels=tiny.COLOURS)
    assert (recipe["task"], recipe["scores"]) == (task, scores) and "Softmax" in report.task.origin


def test_a_side_output_is_not_taken_for_the_answer(out):
    report, _ = exported(
        out, lambda x: {"length": means(x)[:, :1], "attention": means(x).softmax(1)}
    )
    assert report.task.name == "raw"
    report, _ = exported(
        out, lambda x: {"quality": means(x).sigmoid(), "logits": means(x)}, task="classify"
    )
    assert report.task.answer == "logits"


def test_data_with_a_class_for_each_image_is_proof(out):
    data = out.parent / "data"
    for colour in tiny.COLOURS:
        tiny.save_image(data / colour / "1.png", colour)
    for labels in (tiny.COLOURS, None):
        report, recipe = exported(out, means, labels=labels, data=data)
        assert recipe["task"] == "classify" and "the data" in report.task.origin
    with pytest.raises(ferry.Error, match="--task"):
        exported(out, means, labels=tiny.COLOURS, data=data / "red")


def test_a_recipe_is_proof_if_it_has_a_task(out):
    resize = {"resize": {"rule": "stretch", "width": 16, "height": 16}}
    assert exported(out, means, recipe=resize | {"task": "regress"})[1]["task"] == "regress"
    assert exported(out, means, recipe=resize | {"version": 1})[1]["task"] == "classify"
    with pytest.raises(ferry.Error, match="--task"):
        exported(out, means, recipe=resize, labels=tiny.COLOURS)


def test_labels_belong_to_the_output_that_has_as_many_classes(out):
    def two(x):
        return x.flatten(1), means(x)

    report, recipe = exported(out, two, labels=tiny.COLOURS, task="classify")
    assert recipe["outputs"] == {"answer": "output_1"} and '"output_1" holds logits' in str(report)
    assert ferry.Model(out).classify(ORANGE)[0].label == "red"


def test_of_two_outputs_that_are_alike_the_user_names_one(out):
    def two(x):
        return means(x), -means(x)

    with pytest.raises(ferry.Error, match=r"output_0.*output_1.*--answer"):
        exported(out, two, labels=tiny.COLOURS, task="classify")
    exported(out, two, labels=tiny.COLOURS, task="classify", answer="output_1")
    assert ferry.Model(out).classify(ORANGE)[0].label == "blue"


def test_a_task_that_the_outputs_do_not_suit_is_refused(out):
    with pytest.raises(ferry.Error, match="expected class scores"):
        exported(out, torch.neg, task="classify")
    with pytest.raises(ferry.Error, match='no task "clasify"; expected one of classify'):
        exported(out, means, task="clasify")


def test_a_detectors_layout_is_stored_once_it_is_clear(out):
    def ssd(x):
        cells = x.flatten(2).transpose(1, 2)
        corners = cells[..., :2].sigmoid() / 2
        return (cells + torch.tensor([9.0, 0, 0])).softmax(2), torch.cat(
            [corners, corners + 0.3], 2
        )

    report, recipe = exported(out, ssd, task="detect")
    assert report.task.head == "ssd,xyxy,fractions"
    assert recipe["outputs"] == {"answer": "output_0", "boxes": "output_1"}


@pytest.mark.parametrize(
    ("problem", "task", "ending"),
    [
        (None, "classify", nn.Softmax(0)),
        ("multi_label_classification", "multilabel", nn.Sigmoid()),
        ("regression", "regress", nn.Identity()),
    ],
)
def test_hugging_faces_problem_type(out, cli, problem, task, ending):
    names = dict(enumerate("abc"))
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8], depths=[1], id2label=names, problem_type=problem
    )
    net = transformers.ResNetForImageClassification(config).eval()
    net.save_pretrained(out.parent / "hf")
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(
        out.parent / "hf"
    )
    assert export(out.parent / "hf", out).task.name == task
    picture = tiny.save_image(out.with_name("p.png"), "orange")
    logits = net(torch.tensor(ferry.preprocess(picture, ferry.Model(out).recipe))).logits[0]
    printed = json.loads(cli("run", out, picture, "--json", "--threshold", 0).stdout)
    found = printed["values" if task == "regress" else "top"]
    got = {each["label"]: each.get("probability", each.get("value")) for each in found}
    np.testing.assert_allclose([got[name] for name in "abc"], ending(logits).detach(), atol=1e-5)


def test_a_checkpoint_does_not_inherit_the_task_of_its_architecture(out):
    checkpoint = out.with_name("best.pth")
    torch.save(torchvision.models.shufflenet_v2_x0_5(num_classes=3).state_dict(), checkpoint)
    with pytest.raises(ferry.Error, match="--task"):
        export("torchvision:shufflenet_v2_x0_5", out, checkpoint=checkpoint, labels=tiny.COLOURS)


def assert_embeds_as(encoder, file):
    texts = ["a scratch on the lid", "dent", "the part is clean and has no mark at all"]
    tokens = encoder.tokenizer(texts, padding=True, return_tensors="np")
    model = ferry.Model(file)
    inputs = {each.name: tokens[each.name] for each in model.inputs}
    assert model.recipe["task"] == "embed"
    ours = model.run(inputs)[model.recipe["outputs"]["answer"]]
    np.testing.assert_allclose(ours, encoder.encode(texts), atol=2e-5)
    assert [each.ndim for each in run_file(file, *inputs.values())] == [3, 2]


@pytest.mark.parametrize(
    "pooling",
    ["mean", "cls", "max", "lasttoken", ("weightedmean", "mean_sqrt_len_tokens")],
    ids=str,
)
def test_sentence_transformers_pooling_is_in_the_graph(out, pooling):
    folder = out.parent / "encoder"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "the", "dent", "part", "is", "no"]
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    transformers.BertModel(transformers.BertConfig(vocab_size=11, **sizes)).save_pretrained(folder)
    transformers.BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained(folder)
    steps = [modules.Transformer(str(folder)), modules.Pooling(16, pooling)]
    if pooling == "cls":
        steps += [modules.Dense(16, 4), modules.Normalize()]
    encoder = sentence_transformers.SentenceTransformer(modules=steps, device="cpu")
    encoder.save(str(out.parent / "saved"), create_model_card=False)
    assert export(out.parent / "saved", out).check.checked
    assert_embeds_as(encoder, out)


@pytest.mark.full
def test_minilm_gives_its_sentence_embedding(out):
    repo = "sentence-transformers/all-MiniLM-L6-v2"
    export(f"hf:{repo}", out)
    assert_embeds_as(sentence_transformers.SentenceTransformer(repo, device="cpu"), out)
