"""The page at `/`, in a real browser."""

import os
import sys
from pathlib import Path

import pytest

from browser import browser_tab, find_chromium
from installs import run
from loopback import on_loopback_only
from serving import save_detector, serving
from tiny_models import RECIPE, save_classifier, save_convolution, save_image

MARKUP = "<i>green</i> & co"


@pytest.mark.full
def test_a_dropped_photo_shows_its_labels_and_boxes(tmp_path):
    run(*on_loopback_only(sys.executable, __file__, find_chromium(), tmp_path), env=os.environ)


def visit(chromium, tmp_path):
    recipe = {**RECIPE, "labels": ["red", MARKUP, "blue"]}
    models = [
        save_convolution(tmp_path / "no images.onnx"),
        save_classifier(tmp_path / "colours #1.onnx", recipe=recipe),
        save_detector(tmp_path / "boxes.onnx"),
    ]
    photo = save_image(tmp_path / "lawn.png", (0, 255, 0), size=(800, 400))
    (tmp_path / "notes.jpg").write_text("not a photo")

    def pixel(x, y):
        return tab.evaluate(f"[...canvas.getContext('2d').getImageData({x}, {y}, 1, 1).data]")[:3]

    with (
        serving(*models, env={"FERRY_TOKEN": "for-tests"}) as server,
        browser_tab(chromium, tmp_path / "profile") as tab,
    ):
        tab.call("Page.navigate", url=server.url)
        tab.wait_for_text("#status", "Enter this server's token")
        tab.type_into("#token", "for-tests")
        tab.wait_for_text("#model", "boxes")
        names = tab.evaluate("[...element('model').options].map((each) => each.value)")
        assert names == ["colours #1", "boxes"]

        tab.drop(photo)
        tab.wait_for_text("#answers li", MARKUP)
        tab.wait_for_text("#answers li", "57.6%")  # e / (e + 2)
        assert pixel(200, 250) == [0, 255, 0]

        tab.evaluate("element('model').value = 'boxes'; element('model').onchange()")
        tab.wait_for_text("#answers li", "100.0%")
        assert tab.evaluate("element('answers').children.length") == 1
        assert pixel(200, 250) != [0, 255, 0] and pixel(400, 250) == [0, 255, 0]

        tab.drop(tmp_path / "notes.jpg")
        tab.wait_for_text("#status.bad", "is not an image")
        assert tab.exceptions == []


if __name__ == "__main__":
    visit(sys.argv[1], Path(sys.argv[2]))
