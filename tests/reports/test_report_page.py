"""The HTML report in a real Chromium."""

import json
import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from kernels.switchable import hostile_run, save
from opconform.cli import main

pytestmark = pytest.mark.browser


FAULTY = """
def interpolate(x, size, mode):
    if x.shape[-1] == 7:
        raise NotImplementedError("no sevens")
    return reference.interpolate(x, size, mode=mode.removesuffix("-exact"))

def pad(x, pad, mode, value=None):
    return reference.pad(x, pad, "replicate" if x.dtype == np.int16 else mode, value)
"""
SELECTED = "(nearest-exact and uint8) or (reflect and (int16 or int8))"
CASES = [f"interpolate:{dtype}:1x1x2:mode=nearest-exact:size=1" for dtype in ("float32", "uint8")]
RELEASED = Path(__file__).parents[1] / "released/0.1.0"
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
    page, trouble = browser.new_page(has_touch=True), []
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


@pytest.fixture(scope="module")
def two_targets(tmp_path_factory):
    """A fault in two dtypes, beside the run and the sweep that 0.1.0 saved."""
    words = [word for id in CASES for word in ("--case", id)]
    run = save(tmp_path_factory.mktemp("two"), FAULTY, *words)
    return as_page(run, RELEASED / "run.json", RELEASED / "sweep.json")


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


def test_the_filters_choose_a_target_a_mode_and_an_example_of_their_own(page, two_targets):
    page.goto(two_targets)
    findings = page.locator(".finding:visible")
    expect(findings).to_have_count(3)
    page.get_by_label("target").select_option("faulty")
    expect(findings).to_have_count(2)
    expect(page.locator("#grid tr:visible")).to_have_count(1)
    page.get_by_label("mode", exact=True).select_option("reflect")
    expect(findings).to_contain_text(["reflect behaves as replicate"])

    page.get_by_role("button", name="Show all").click()
    page.get_by_label("dtype").select_option("uint8")
    expect(findings.locator(".example")).to_contain_text("--case interpolate:uint8:")
    expect(findings).not_to_contain_text("float32")
    page.get_by_role("button", name="Show all").click()
    expect(findings.first.locator(".example")).to_contain_text("--case interpolate:float32:")


def test_a_link_opens_its_finding_even_behind_a_filter(page, two_targets):
    page.goto(two_targets)
    finding = page.locator(".finding[data-cause=mode]")
    finding.get_by_role("link").click()
    assert page.url == f"{two_targets}#faulty-pad-mode"
    page.reload()
    expect(finding.locator(".example")).to_be_in_viewport()
    expect(page.locator(".finding[open]")).to_have_count(1)

    page.get_by_label("dtype").select_option("uint8")
    page.goto(f"{two_targets}#faulty-full-value-cast")
    expect(page.locator("#faulty-full-value-cast .example")).to_be_visible()
    for address in page.locator("a").evaluate_all("(links) => links.map((each) => each.hash)"):
        expect(page.locator(address)).to_have_count(1)


@pytest.mark.parametrize("has_clipboard", [True, False])
def test_the_replay_command_is_copied(page, two_targets, has_clipboard):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{two_targets}#faulty-pad-mode")
    page.evaluate("navigator.clipboard.writeText('')")
    if not has_clipboard:
        page.evaluate("() => { navigator.clipboard.writeText = undefined }")
    button = page.locator("#faulty-pad-mode").get_by_role("button", name="Copy")
    button.click()
    expect(button).to_have_text("Copied")
    replay = json.loads((RELEASED / "run.json").read_text())["targets"][0]["findings"][0]["replay"]
    assert page.evaluate("navigator.clipboard.readText()") == replay


def test_a_page_has_a_title_a_date_its_terms_and_the_gist_of_a_closed_finding(page, two_targets):
    page.goto(two_targets)
    assert page.title().startswith("opconform: my_kernels: DIVERGES, faulty: DIVERGES")
    expect(page.locator("header")).to_contain_text("Run on 2023-11-14")
    expect(page.locator("#terms dt", has_text="excused")).to_be_visible()
    shown = page.locator("#faulty-pad-mode").inner_text()
    assert re.search(r"only\s+3-D\s+error\s+up to 63,000", shown)
    assert "replay" not in shown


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
    marked = page.locator(".map path.diverges").evaluate_all(
        """(paths, pairs) => pairs.filter(([n, m]) =>
            paths.some((path) => path.isPointInFill(new DOMPoint(m + 0.5, n + 0.5))))""",
        pairs,
    )
    assert marked == mode["diverging"] != []
    # The 8 pairs with an input length of 7 are unsupported.
    expect(page.locator(".map figcaption")).to_contain_text(f"{len(marked)} of 56 pairs")
    expect(page.locator(".map path.unsupported")).to_have_attribute("d", "M1 7h8v1h-8z")
    expect(page.locator(".axis.down span")).to_have_text(list("12345678"))


def test_the_map_is_read_by_pointer_tap_and_keyboard_and_stays_still(page, report):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(report[0])
    svg, readout = page.locator(".map svg"), page.locator(".readout")
    svg.scroll_into_view_if_needed()
    box = svg.bounding_box()

    def square(length, out):
        return {"x": box["width"] * (out - 0.5) / 8, "y": box["height"] * (length - 0.5) / 8}

    svg.hover(position=square(1, 1))
    expect(readout).to_have_text("in 1, out 1: agrees")
    svg.tap(position=square(7, 3))
    expect(readout).to_have_text("in 7, out 3: unsupported")
    assert svg.bounding_box() == box

    page.reload()
    page.locator(".map .link").focus()
    for key in ("Tab", "ArrowLeft", "ArrowDown"):
        page.keyboard.press(key)
    expect(readout).to_have_text("in 2, out 1: diverges")
    page.keyboard.press("Shift+ArrowRight")
    expect(readout).to_have_text("in 2, out 8: agrees")


def test_the_page_follows_the_dark_scheme_and_fits_a_phone(page, report):
    page.goto(report[0])
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    page.set_viewport_size({"width": 390, "height": 700})
    page.locator("details").evaluate_all("(all) => all.forEach((each) => { each.open = true })")
    # Only a picture may scroll sideways.
    cut_off = page.locator("body *:not(.wide *, svg *)").evaluate_all(
        "(all) => all.filter((e) => e.getBoundingClientRect().right > 390).map((e) => e.outerHTML)"
    )
    assert cut_off == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_targets_words_stay_text(page, tmp_path):
    page.goto(as_page(hostile_run(tmp_path)))
    page.locator("summary").first.click()
    expect(page.locator("#grid tbody th")).to_contain_text("<img src=x onerror=alert(1)>")
    expect(page.locator(".finding").first).to_contain_text('<script>document.title="x"</script>')
    expect(page.locator("img")).to_have_count(0)
    assert page.title().startswith("opconform: <img")
