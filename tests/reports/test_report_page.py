"""The HTML report in a real Chromium."""

import json
import shutil

import pytest
from click.testing import CliRunner

from kernels.switchable import hostile_run, save
from opconform.cli import main

pytestmark = pytest.mark.browser


FAULTY = """
def interpolate(x, size, mode):
    return reference.interpolate(x, size, mode=mode.removesuffix("-exact"))

def pad(x, pad, mode, value=None):
    return reference.pad(x, pad, "replicate" if x.dtype == np.int16 else mode, value)
"""
SELECTED = "(nearest-exact and uint8) or (reflect and (int16 or int8))"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def expect(locator):
    # Imported late, so that this file is collected where Playwright is not installed.
    from playwright import sync_api

    return sync_api.expect(locator)


def as_page(*saved):
    page = saved[0].with_suffix(".html")
    CliRunner().invoke(main, ["report", *map(str, saved), "--html", str(page)])
    return page.as_uri()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = shutil.which("chromium") or shutil.which("chromium-browser")
    assert found, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=QUIET)


@pytest.fixture
def page(browser):
    """Any error of a script, dialog or request for another file fails the test."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda each: each.is_navigation_request() or trouble.append(each.url))
    yield page
    page.close()
    assert not trouble


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    run = save(folder, FAULTY, "-k", SELECTED)
    sweep = save(folder, FAULTY, "--mode", "nearest-exact", "--max", "8", command="sweep")
    return as_page(run, sweep), json.loads(run.read_text())["targets"][0], sweep


def test_the_filters_narrow_the_grid_and_the_findings(page, report):
    address, target, _ = report
    cells = {(cell["op"], cell["dtype"]): cell for cell in target["cells"]}
    pad, findings = page.locator("#grid [data-op=pad]"), page.locator(".finding:visible")
    page.goto(address)
    expect(pad).to_contain_text(f"{cells['pad', 'int16']['counts']['fail']} FAIL")
    expect(findings).to_have_count(len(target["findings"]))

    page.get_by_label("dtype").select_option("int8")
    expect(pad).to_contain_text(f"{cells['pad', 'int8']['counts']['pass']} pass")
    expect(pad).not_to_contain_text("FAIL")
    expect(findings).to_have_count(0)

    page.get_by_label("dtype").select_option("int16")
    page.get_by_label("layout").select_option("stepped")
    stepped = cells["pad", "int16"]["layouts"]["stepped"]["fail"]
    expect(pad.locator(".bad")).to_have_text(f"{stepped} FAIL")
    expect(findings.first).to_contain_text(f"{stepped} case")

    page.get_by_role("button", name="Show all").click()
    page.get_by_label("cause").select_option("coordinate")
    expect(pad).to_be_empty()
    expect(findings).to_have_count(1)

    page.get_by_role("button", name="Show all").click()
    pad.click()
    expect(findings.filter(has_text="interpolate")).to_have_count(0)
    expect(findings.first).to_contain_text("pad")


def test_a_finding_opens_on_its_pictures(page, report):
    page.goto(report[0])
    finding = page.locator(".finding[data-cause=coordinate]")
    expect(finding.locator(".numbers").first).to_be_hidden()
    finding.locator("summary").click()
    titles = ["PyTorch", "my_kernels", "difference", "taps of PyTorch", "taps of my_kernels"]
    expect(finding.locator("caption:visible")).to_have_text(titles)
    example = next(f for f in report[1]["findings"] if f["cause"] == "coordinate")["example"]
    got = [f"{value:g}" for row in example["outputs"]["got"] for value in row]
    expect(finding.locator(".numbers").nth(1).locator("td")).to_have_text(got)
    expect(finding.locator(".differs").first).to_have_css("outline-style", "solid")
    expect(finding).to_contain_text(f"--case {example['id']}")


def test_the_map_of_a_sweep_marks_exactly_the_diverging_pairs(page, report):
    page.goto(report[0])
    mode = json.loads(report[2].read_text())["modes"]["nearest-exact"]
    pairs = [[n, m] for n in range(1, 9) for m in range(1, 9)]
    marked = page.locator(".map path").evaluate_all(
        """(paths, pairs) => pairs.filter(([n, m]) =>
            paths.some((path) => path.isPointInFill(new DOMPoint(m + 0.5, n + 0.5))))""",
        pairs,
    )
    assert marked == mode["diverging"] != []
    page.locator(".map svg").hover(position={"x": 3, "y": 3})
    expect(page.locator(".map output")).to_have_text("in 1, out 1")


def test_the_page_follows_the_dark_scheme_and_fits_a_phone(page, report):
    page.goto(report[0])
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    page.set_viewport_size({"width": 380, "height": 700})
    page.locator("summary").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_targets_words_stay_text(page, tmp_path):
    page.goto(as_page(hostile_run(tmp_path)))
    page.locator("summary").first.click()
    expect(page.locator("#grid tbody th")).to_contain_text("<img src=x onerror=alert(1)>")
    expect(page.locator(".finding").first).to_contain_text('<script>document.title="x"</script>')
    expect(page.locator("img")).to_have_count(0)
    assert page.title().startswith("opconform: <img")
