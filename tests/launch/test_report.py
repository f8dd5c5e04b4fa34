import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from tracking.io.results import write_boxes
from tracking.simulation.street import street_scene
from tracking.table import BoxTable

NAME = '<img src=x onerror=alert(1)> & "{{7*7}}" #?'
QUIET = ("headless", "no-sandbox", "disable-gpu", "no-first-run", "disable-background-networking")
QUIET += ("disable-component-update", "disable-sync", "disable-quic", "window-size=1300,1400")


@pytest.fixture(scope="module")
def page(stpp, tmp_path_factory, write_scene):
    """One sequence has frames and ground truth, with a switch in frame 31 and a false track. The other has neither."""
    if not shutil.which("chromedriver"):
        pytest.skip("needs Chromium and chromedriver")
    root, truth = tmp_path_factory.mktemp("report"), street_scene(0, 50)[1]
    write_scene(root / "data" / NAME, length=50, frames=True)
    shutil.rmtree(write_scene(root / "data/plain", length=50) / "gt")
    person = np.bincount(truth.ids).argmax()
    ghost = BoxTable.of(range(40, 45), [[5, 5, 25, 45]] * 5, ids=500)
    flawed = BoxTable.concatenate(
        [truth.replace(ids=truth.ids + 100 * (truth.ids == person) * (truth.frames >= 30)), ghost]
    )
    for name in (NAME, "plain"):
        write_boxes(root / f"flawed/{name}.txt", flawed)
        write_boxes(root / f"perfect/{name}.txt", truth)
    folders = {"data": "data", "results": "flawed", "compare": "perfect", "output": "out"}
    result = stpp("report", *(f"--{flag}_dir={root / folder}" for flag, folder in folders.items()))
    assert result.returncode == 0, result.stderr

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in QUIET:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get((root / "out/index.html").as_uri())
        yield browser


def test_names_stay_text_and_nothing_is_fetched(page):
    assert [heading.text for heading in page.find_elements("css selector", "section h2")] == [NAME, "plain"]
    assert not page.find_elements("css selector", "img, link, script[src]") and "http" not in page.page_source


def test_both_result_sets_are_scored_and_the_filter_is_plotted(page):
    row = [
        cell.text
        for cell in page.find_elements("css selector", "table")[0].find_elements("css selector", "tr:last-child td")
    ]
    assert row[1:6:2] == ["100.0"] * 3 and row[6:] == ["5", "0", "0", "0", "1", "0"]
    assert [each.text for each in page.find_elements("css selector", "figcaption")][:2] == [
        "Finding the noisy detections",
        "Calibration",
    ]


@pytest.mark.parametrize(("kind", "frame"), [("switch", 30), ("false", 40)])
def test_a_click_goes_to_the_frame(page, kind, frame):
    (mark,), video = page.find_elements("css selector", f"button.{kind}"), page.find_element("css selector", "video")
    WebDriverWait(page, 30).until(lambda _: video.get_property("readyState") >= 1)
    mark.click()
    WebDriverWait(page, 30).until(lambda _: not video.get_property("seeking") and video.get_property("readyState") >= 2)
    assert (int(25 * video.get_property("currentTime")), video.get_property("videoWidth")) == (frame, 960)


def test_the_videos_play(page):
    for video in page.find_elements("css selector", "video"):
        page.execute_script("arguments[0].currentTime = 1.5; arguments[0].play()", video)
        WebDriverWait(page, 30).until(lambda _, video=video: video.get_property("ended"))
        assert video.get_property("duration") == pytest.approx(2, abs=0.05)
