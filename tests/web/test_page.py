"""The page in real Chromium."""

import os
import shutil
import subprocess
import xml.etree.ElementTree as ET

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import need
from tests.proxy import Nginx
from tests.server import Server
from tests.support import customers, problem, records, saved

SCRIPT = "<script>alert(1)</script>"
FRAME = (
    customers().rename(columns={"age": SCRIPT}).replace({"basic": "<img src=x onerror='alert(2)'>"})
)
MESSY = ("Export\n\n" + saved(FRAME, "csv", sep=";", decimal=",").decode()).encode("cp1252")
UPLOAD = {"name": "Shop Customers.csv", "mimeType": "text/csv", "buffer": MESSY}

expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    need(chromium, "Chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        page = browser.new_page()
        page.faults = []
        page.on(
            "console", lambda message: message.type == "error" and page.faults.append(message.text)
        )
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("dialog", lambda dialog: page.faults.append(dialog.message))
        yield page
        browser.close()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")


def train(page, url, **options):
    page.goto(f"{url}/#/")
    page.get_by_label("Table to train on").set_input_files(UPLOAD)
    page.get_by_label("Target column").select_option("left")
    page.get_by_text("Further options", exact=True).click()
    for name, value in options.items():
        field = page.locator(f"[name={name}]")
        field.select_option(value) if name == "solver" else field.fill(value)
    press(page, "Train")


def test_from_a_messy_file_to_a_prediction_and_a_rollback(server, page):
    train(page, server.url)
    expect(page.locator("h1")).to_contain_text("shop-customers version 1")
    accuracy = server.http.get("/models/shop-customers").json()["metrics"]["validation"]["accuracy"]
    expect(page.locator(".lead")).to_contain_text(f"{accuracy:.1%}")
    summary = server.http.get("/models/shop-customers").json()["summary"]
    expect(page.locator(".summary")).to_have_text(summary)
    expect(page.locator(".notes").first).to_contain_text(SCRIPT)
    expect(page.locator("figure img[src]")).to_have_count(7)

    page.get_by_label(SCRIPT).fill("75")
    page.get_by_label("spend").fill("100")
    press(page, "Predict")
    curl = subprocess.run(
        page.locator("pre").inner_text(), shell=True, capture_output=True, text=True, check=True
    )
    row = {SCRIPT: 75, "spend": 100, "plan": FRAME.plan.min(), "city": "Besançon"}
    expected = server.send("/predict", [row], model="shop-customers")
    assert curl.stdout == expected.text
    expect(
        page.get_by_text(
            f"Prediction: yes, with probability {expected.json()['probabilities'][0][1]:.1%}"
        )
    ).to_be_visible()
    expect(page.get_by_role("cell", name=SCRIPT, exact=True)).to_be_visible()

    page.get_by_label("File to score").set_input_files(UPLOAD)
    page.get_by_label("Column to keep").fill("customer_id")
    with page.expect_download() as download:
        press(page, "Score and download")
    assert download.value.path().read_text().splitlines()[-1].startswith("C000299,")

    train(page, server.url, regularization="100")
    expect(page.locator("h1")).to_contain_text("version 2live")
    expect(page.locator("figure img[src]")).to_have_count(7)
    press(page, "Roll back")
    expect(page.locator("h1")).to_contain_text("version 1live")
    assert server.predict([row], model="shop-customers")["version"] == 1

    for answer, versions in (("Cancel", [1, 2]), ("Delete", [1])):
        press(page, "Delete")
        page.get_by_role("dialog").get_by_role("button", name=answer).click()
        expect(page.get_by_role("link", name="Version")).to_have_count(len(versions))
        assert server.http.get("/models").json()["models"][0]["versions"] == versions
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.faults == []


def test_a_training_can_be_cancelled(server, page):
    train(page, server.url, solver="sgd", epochs="100000", batch_size="1")
    expect(page.get_by_text("Training…")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    assert server.http.get("/jobs").json()["jobs"][0]["state"] == "cancelled"
    assert page.faults == []


def test_the_page_asks_for_the_key(page, tmp_path):
    with Server(tmp_path, api_key="sesame") as server:
        page.goto(server.url)
        press(page, "Use the sample")
        page.get_by_label("API key").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Target column")).to_have_value("diagnosis")
        press(page, "Train")
        expect(page.locator("figure img[src]")).to_have_count(7)
        assert "sesame" not in page.locator("main").inner_text()


def test_the_docs_page_runs_its_example(server, page):
    page.goto(f"{server.url}/docs")
    page.get_by_text("/train", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response(lambda response: "/train" in response.url) as sent:
        page.get_by_role("button", name="Execute").click()
    assert sent.value.status == 201
    assert page.faults == []


@pytest.mark.parametrize(
    "plot", ["loss", "odds", "roc", "calibration", "confusion", "scores", "boundary"]
)
def test_every_plot_is_sound_svg_for_odd_models(server, plot):
    x, y = problem(300, 2, 26)
    models = [
        {
            "data": x,
            "labels": [f"$\\{label}\x01<" for label in y],
            "feature_names": [SCRIPT, "名前"],
        },
        {"data": x[:6], "labels": [0, 1] * 3, "regularization": 0, "validation_fraction": 0},
        {"data": [[1]] * 4, "labels": [0, 1] * 2},
        {"data": records(FRAME), "target": "left", "solver": "gd", "epochs": 1},
    ]
    for index, options in enumerate(models):
        version = server.train(**options)["version"]
        response = server.http.get(f"/models/default/versions/{version}/plots/{plot}")
        if plot == "boundary" and index > 1:
            assert response.status_code == 404
        else:
            tags = {node.tag.rpartition("}")[2] for node in ET.fromstring(response.content).iter()}
            assert "text" in tags and "script" not in tags


def test_the_page_and_the_docs_stay_under_a_proxys_prefix(tmp_path, page):
    with (
        Server(tmp_path, root_path="/ml/logitd", allow_anonymous=True) as server,
        Nginx(tmp_path, server, "/ml/logitd") as proxy,
    ):
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        train(page, proxy.url)
        expect(page.locator("figure img[src]")).to_have_count(7)
        assert f"{proxy.url}/predict" in page.locator("pre").inner_text()
        page.get_by_role("link", name="API").click()
        page.get_by_text("/health", exact=True).click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(f"{proxy.url}/health") as tried:
            page.get_by_role("button", name="Execute").click()
        assert tried.value.ok
    assert [url for url in urls if url.startswith("http") and not url.startswith(proxy.url)] == []
    assert page.faults == []
