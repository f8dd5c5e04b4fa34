"""The report, in real browsers. Each frame of the video shows its own number in binary, so the tests can read it."""

import functools
import http.server
import re
import shutil
import threading

import cv2
import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from stpp_jax.commands.report import viewer_files
from stpp_jax.commands.report.page import write_report
from tracking.io.hints import Hints
from tracking.io.results import write_boxes
from tracking.io.sequences import Sequence, write_sequence
from tracking.io.sources import folder_sources
from tracking.table import BoxTable, Video

NAME = '<img src=x onerror=alert(1)> & "{{7*7}}" #?'
VIDEO = Video(288, 162, 30000 / 1001, 400)
HOUR = Video(288, 162, 25, 90_000)
BITS = 9
QUIET = ("headless", "no-sandbox", "disable-gpu", "no-first-run", "disable-background-networking")
QUIET += ("disable-component-update", "disable-sync", "disable-quic")
READ_PICTURE = f"""
const canvas = document.querySelector(".stage canvas"), context = canvas.getContext("2d");
const isSet = (bit) => context.getImageData((bit + 0.5) * canvas.width / {BITS}, 5, 1, 1).data[1] > 128;
return [...Array({BITS}).keys()].reduce((sum, bit) => sum + (isSet(bit) << bit), 1);
"""


def standing(identity, frames, box):
    return BoxTable.of(frames, [box] * len(frames), ids=identity)


def write_marked_sequence(root):
    """Object 5 goes from track 16 to 31 in frame 201, 6 is missed from 101 to 130, and 7 flickers in 301."""
    frames = np.arange(VIDEO.length)
    places = {5: [120, 50, 140, 100], 6: [-10, -10, 20, 40], 7: [270, 130, 300, 170]}
    truth = BoxTable.concatenate([standing(identity, frames, box) for identity, box in places.items()])
    ghost = standing(500, range(340, 345), [200, 20, 220, 60])
    switching, flickering = np.where(truth.frames < 200, 16, 31), 3 + (truth.frames == 300)
    ids = np.select([truth.ids == 5, truth.ids == 6], [switching, 5], flickering)
    missed = (truth.ids == 6) & (truth.frames >= 100) & (truth.frames < 130)
    write_boxes(root / f"old/results/{NAME}.txt", BoxTable.concatenate([truth.replace(ids=ids)[~missed], ghost]))
    write_boxes(root / f"new/results/{NAME}.txt", truth)

    folder = root / "data" / NAME
    write_sequence(folder, Sequence(NAME, VIDEO, BoxTable.concatenate([truth, ghost])))
    write_boxes(folder / "gt/gt.txt", truth)
    (folder / "img1").mkdir()
    for frame in frames:
        stripes = np.uint8(255 * (frame >> np.arange(BITS) & 1))[None]
        cv2.imwrite(
            str(folder / f"img1/{frame + 1}.png"), cv2.resize(stripes, VIDEO[:2], None, 0, 0, cv2.INTER_NEAREST)
        )


def write_long_sequence(root):
    """An hour of 3,000 short tracks, without frames or labels."""
    frames = np.add.outer(30 * np.arange(3000), np.arange(3)).ravel()
    tracks = standing(1 + frames // 30, frames, [120, 50, 140, 100])
    write_sequence(root / "data/plain", Sequence("plain", HOUR, tracks[:3]))
    for folder in ("old", "new"):
        write_boxes(root / folder / "results/plain.txt", tracks)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    write_marked_sequence(root)
    write_long_sequence(root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(viewer_files, "BOXES_PER_PART", 2000)
        results = [root / "old/results", root / "new/results"]
        write_report("shipped", folder_sources(root / "data", Hints()), results, root / "both")
    for kept, other in (("mp4", "webm"), ("webm", "mp4")):
        shutil.copytree(root / "both", root / kept, ignore=shutil.ignore_patterns(f"*.{other}"))
    return root


@pytest.fixture(scope="module")
def server(root):
    """As `python -m http.server`, which sends no ranges."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def chromium(driver):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in QUIET:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def firefox(driver):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox") or ""
    options.add_argument("--headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


@pytest.fixture(scope="module", params=[("chromedriver", chromium), ("geckodriver", firefox)], ids=lambda each: each[0])
def browser(request):
    name, start = request.param
    if not (driver := shutil.which(name)):
        pytest.skip(f"needs {name} and its browser")
    with start(driver) as browser:
        browser.set_window_size(1200, 950)
        yield browser


class Page:
    def __init__(self, browser, address):
        self.browser = browser
        browser.get("about:blank")
        browser.get(address)
        self.settle()

    def __call__(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector, expression="node.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((node) => {expression})"
        return self.browser.execute_script(script, selector)

    def wait(self, condition):
        WebDriverWait(self.browser, 60, 0.05).until(lambda _: condition())

    def settle(self):
        self.wait(lambda: self.all("#viewer", "node.ariaBusy") == ["false"])

    def click(self, selector):
        self(selector).click()
        self.settle()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()
        self.settle()

    @property
    def frame(self):
        return int(self("#frame").get_property("value"))

    @property
    def pictured(self):
        return self.browser.execute_script(READ_PICTURE)

    @property
    def picked(self):
        """The labels in the picture of what is picked."""
        return set(self.all(".stage .tag.picked, .stage .tag.callout"))


@pytest.fixture
def page(browser, root):
    return Page(browser, (root / "both/index.html").as_uri())


def test_the_page_names_and_scores_both_results(page):
    assert page.all("#sequence option") == [NAME, "plain"] and not page.all("img, link")
    assert not re.search("https?:", page.browser.page_source)
    assert page.all("#results b") == ["old/results", "new/results"]
    overall = "#scores > .table:first-of-type tr:last-child"
    assert page.all(f"{overall} td")[-6:] == ["5", "0", "30", "0", "3", "0"]
    assert page.all(f"{overall} .better") == 5 * ["100.0"] + 3 * ["0"]
    assert page.all("#error-list b") == [
        "Switch 16 → 31 on object 5",
        "Miss of object 6",
        "False track 500",
        "Switch 3 → 4 on object 7",
        "Switch 4 → 3 on object 7",
    ]
    assert len(page.all("#noise-maps canvas")) == 2 and len(page.all("#detector svg")) == 3


def test_errors_are_marked_in_the_picture(page):
    page.click(".mark[title^='Switch 16']")
    assert (page.frame, page.picked) == (201, {"16 → 31", "obj 5", "31", "16 in frame 200"})
    page.click("#first")
    assert (page.frame, page.picked) == (200, {"16 → 31", "obj 5", "16"})
    page.click("#shown [value='0,1']")
    assert page.all(".stage[data-result=B] .tag.picked") == ["obj 5", "5"]

    page.click("#error-list-1")
    assert page.frame == 101 and "detected, but not tracked. B avoids it" in page("#picked").text
    assert page.all(".stage[data-result=A] .box.miss.picked") and not page.all(".stage[data-result=B] .box.miss")
    page.wait(lambda: "error=1" in page.browser.current_url)
    again = Page(page.browser, page.browser.current_url)
    assert (again.frame, again("#picked-title").text, len(again.all(".stage"))) == (101, "Miss of object 6.", 2)


def test_labels_stay_inside_the_picture_and_layers_switch(page):
    assert sorted(page.all(".stage .tag:not(.caption)")) == ["16", "3", "5"]
    page.click("#layers [value=truth]")
    (stage,), labels = (page.all(each, "node.getBoundingClientRect().toJSON()") for each in (".stage", ".stage .tag"))
    assert len(labels) == 7
    for label in labels:
        assert all(label[side] >= stage[side] - 0.5 for side in ("left", "top"))
        assert all(label[side] <= stage[side] + 0.5 for side in ("right", "bottom"))
    page.click(".stage .box[title^='Object 5']")
    assert page.picked == {"16", "obj 5"}


def test_the_timeline_goes_to_the_pointer_and_parts_close_switches(page):
    strip = page("#lanes-0 .strip")
    ActionChains(page.browser, 0).move_to_element_with_offset(strip, strip.size["width"] // 4, 0).click().perform()
    page.settle()
    assert page.frame == pytest.approx(300, abs=2) and page("#picked-title").text == "Object 5."
    assert page.all("#lanes-2 .mark") == ["2"]
    page.click("#lanes-2 .mark")
    first, second = page.all("#lanes-2 .mark", "node.getBoundingClientRect().toJSON()")
    assert page.frame == 301 and first["right"] < second["left"]


def test_the_keyboard_reaches_everything(page):
    page.press("nnn")
    assert (page.frame, page("#picked-title").text) == (341, "False track 500.") and "500" in page.picked
    page.press(Keys.RIGHT, Keys.RIGHT, Keys.LEFT)
    assert page.frame == 342
    page.press("/", "16", Keys.ENTER)
    assert (page.frame, page.picked) == (200, {"16", "obj 5"})
    assert page.all(":focus", "getComputedStyle(node).outlineStyle") == ["solid"]
    stops = page.all("#viewer *", "node.tabIndex >= 0 && node.checkVisibility()")
    assert sum(stops) < 40


@pytest.mark.parametrize("film", ["mp4", "webm"])
def test_the_picture_is_that_of_the_frame_under_a_plain_server(browser, server, film):
    if (film, browser.name) == ("mp4", "firefox"):
        pytest.skip("Firefox has H.264 only where the system lends it a decoder")
    page = Page(browser, f"{server}/{film}/index.html#frame=200")
    page.wait(lambda: page.pictured == 200)
    for frame in (201, 400, 1):
        browser.execute_script("arguments[0].select(); arguments[0].focus()", page("#frame"))
        page.press(str(frame), Keys.ENTER)
        page.wait(lambda frame=frame: page.pictured == frame)

    page.click("#error-list-0")
    page.click("#close-up")
    Select(page("#speed")).select_by_value("2")
    page("#replay").click()
    page.wait(lambda: page.pictured == page.frame == 231 and page("#play").text == "Play")


def test_an_hour_of_tracks_without_frames_or_labels(page):
    Select(page("#sequence")).select_by_index(1)
    page.wait(lambda: page("#errors-title").text.startswith("Suspect"))
    assert len(page.all("#viewer *")) < 500
    page("#number").send_keys("2900", Keys.ENTER)
    page.settle()
    assert (page.frame, page.picked) == (86_971, {"2900"})
    assert page.all("#lanes [aria-selected=true] .name") == ["Track 2900"]
    page.press(" ")
    page.wait(lambda: page.frame > 86_975)


def test_a_phone_keeps_the_names_in_view(browser, server):
    browser.get(f"{server}/both/")
    browser.execute_script("document.body.innerHTML = '<iframe src=index.html width=360 height=700></iframe>'")
    browser.switch_to.frame(0)
    WebDriverWait(browser, 60, 0.05).until(lambda _: browser.find_elements("css selector", ".stage .box"))
    script = """
    const table = document.querySelector("#scores .table"), page = document.documentElement;
    table.scrollLeft = 300;
    const name = table.querySelector("tbody th").getBoundingClientRect();
    return [table.scrollLeft > 0, name.left >= 0, page.scrollWidth <= page.clientWidth]"""
    assert browser.execute_script(script) == [True, True, True]
    browser.switch_to.default_content()
