"""Text models from their Hugging Face names, against the libraries that they were made for."""

import numpy as np
import pytest

import ferry
from text_models import random_texts

pytestmark = pytest.mark.full

TEXTS = [
    "A ferry crosses the harbour.",
    " Où est le bac ? ",
    "This film is awful. " * 200,
    *random_texts(12),
]


def decibels(expected, actual):
    return 10 * np.log10(np.sum(expected**2) / np.sum((actual - expected) ** 2))


def exported(name, folder):
    report = ferry.export(f"hf:{name}", None, folder / "model.onnx")
    assert report.recipe.checked
    return ferry.Model(folder / "model.onnx", provider_options={"backend": "native"})


@pytest.mark.parametrize("name", ["all-MiniLM-L6-v2", "all-mpnet-base-v2"])
def test_embeddings_are_those_of_sentence_transformers(name, tmp_path):
    from sentence_transformers import SentenceTransformer

    repo = f"sentence-transformers/{name}"
    expected = SentenceTransformer(repo, device="cpu").encode(TEXTS)
    assert min(map(decibels, expected, exported(repo, tmp_path).embed(TEXTS))) > 80


def test_a_reranker_scores_pairs(tmp_path):
    from sentence_transformers import CrossEncoder

    repo, pairs = (
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        [("what crosses a harbour?", t) for t in TEXTS],
    )
    expected = CrossEncoder(repo, device="cpu").predict(pairs, activation_fn=lambda logits: logits)
    assert decibels(expected, exported(repo, tmp_path).score(pairs)) > 80


def test_a_classifier_gives_the_labels_of_transformers(tmp_path):
    from transformers import pipeline

    repo = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    expected = pipeline("text-classification", repo)(TEXTS, truncation=True)
    for theirs, (ours, _) in zip(expected, exported(repo, tmp_path).classify(TEXTS), strict=True):
        assert (ours.label, ours.probability) == (
            theirs["label"],
            pytest.approx(theirs["score"], abs=1e-4),
        )


def test_dinov2_embeds_images_from_its_name(tmp_path):
    import skimage
    import torch
    import transformers

    repo, image = "facebook/dinov2-small", skimage.data.astronaut()
    inputs = transformers.AutoImageProcessor.from_pretrained(repo)(image, return_tensors="pt")
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(repo)(**inputs).pooler_output[0].numpy()
    assert decibels(expected, exported(repo, tmp_path).embed(image)) > 80
