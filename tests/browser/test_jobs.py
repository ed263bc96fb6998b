"""Each job that the pages are for, from start to end."""

import io

import pandas as pd
import pytest
from playwright.sync_api import expect

import fewtrials as ft
from fewtrials.tables.reading import Upload


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def fill(page, **fields):
    for name, text in fields.items():
        page.locator(f"#{name}").fill(text)


def unfold(page, summary):
    page.locator("summary:visible", has_text=summary).click()


def upload(page, field, text, name="table.csv"):
    page.locator(f"#{field}").set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def download(page, name):
    with page.expect_download() as started:
        press(page, name)
    return io.BytesIO(started.value.path().read_bytes())


def paste(cell, text):
    cell.evaluate(
        """(cell, text) => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text/plain", text);
            cell.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
        }""",
        text,
    )


def shows(page, text, where="main"):
    expect(page.locator(where)).to_contain_text(text, timeout=30_000)


def test_a_campaign_from_the_form_to_its_export(visit, server):
    page = visit()
    press(page, "Start a study")
    press(page, "Settings that I run")
    fill(
        page,
        name="Suzuki coupling",
        factor0="ligand",
        factor1="temp",
        values1="120 to 40",
    )
    paste(page.locator("#values0"), "XPhos\r\nSPhos\r\n")
    fill(page, outcome0="yield", within0="2,5")
    press(page, "Another outcome")
    page.locator("#aim1").select_option("at most")
    fill(page, outcome1="impurity (%)", value1="2")
    unfold(page, "More settings")
    fill(page, described0="ligand", forbid="temp > 110")
    upload(page, "describe0", "ligand,cone\nXPhos,210\nSPhos,200\n")
    press(page, "Start the study")
    expect(page.locator("#values1")).to_be_focused(timeout=30_000)
    shows(page, "must run from low to high", "#fault")
    fill(page, values1="40 to 120")
    press(page, "Start the study")
    shows(page, "described by 1 column")
    study = ft.Study.open(server.folder / "Suzuki coupling.study")
    assert (study.settings.within, study.settings.require) == (2.5, ("`impurity (%)` <= 2",))

    fill(page, n="4")
    unfold(page, "must share a setting")
    fill(page, setting1="80")
    press(page, "Plan the batch")
    shows(page, "Planned 4 runs: 1 to 4.")
    assert pd.read_csv(download(page, "CSV"))["temp"].tolist() == [80] * 4
    assert "Would add 0 results" in str(study.add(Upload("x", download(page, "Excel").read()), dry_run=True))
    page.emulate_media(media="print")
    expect(page.get_by_role("navigation")).to_have_count(0)
    expect(page.get_by_role("row")).to_have_count(5)
    page.emulate_media(media="screen")

    press(page, "Enter results")
    page.wait_for_url("**/results")
    paste(page.get_by_label("yield of run 2"), "1\n2\n3\n4\n")
    shows(page, "Nothing was pasted")
    paste(page.get_by_label("yield of run 1"), "Impurity\n1\n2")
    shows(page, "the column headed Impurity would go under yield")
    paste(page.get_by_label("yield of run 1"), "Yield\r\n61\r\n72,5\r\nfailed\r\n\r\n")
    paste(page.get_by_label("impurity (%) of run 1"), "1.1\n1.3")
    press(page, "Check these results")
    shows(page, "Would add 2 results; 1 failed; 1 run still out.")
    assert study.best().observations == 0
    press(page, "Add these results")
    shows(page, "Added 2 results", ".notice")
    shows(page, study.best().sentences[0], "h1")

    press(page, "Runs")
    press(page, "Correct run 2")
    page.get_by_label("yield of run 2").fill("75.2")
    press(page, "Check the correction")
    press(page, "Save the correction")
    shows(page, "1 corrected", ".notice")
    press(page, "See the sheet")
    unfold(page, "Cancel runs")
    page.get_by_label("Cancel run 4").check()
    press(page, "Cancel the ticked")
    shows(page, "Cancelled 1 run.")

    press(page, "Predict")
    page.locator("#setting0").select_option("SPhos")
    fill(page, setting1="95")
    page.keyboard.press("Enter")
    shown = float(page.locator("#predicted td").nth(2).inner_text())
    assert shown == pytest.approx(study.predict({"ligand": "SPhos", "temp": 95})["yield"][0], abs=1)
    press(page, "Settings")
    unfold(page, "Add values")
    page.locator("#add_factor").select_option("temp")
    fill(page, add="40 to 150")
    page.keyboard.press("Enter")
    shows(page, "temp: 40 to 150")
    press(page, "Report")
    shows(page, "Model check")
    assert study.best().sentences[1].encode() in download(page, "Download").read()
    press(page, "Runs")
    assert pd.read_csv(download(page, "CSV"))["yield"].tolist() == ["61.0", "75.2", "failed"]
    press(page, "Studies")
    shows(page, "Not settled", ".studies li:has-text('Suzuki coupling')")


def test_a_refusal_points_at_its_cell_and_loses_nothing_without_script(visit, study):
    page = visit(f"{study.url}/results", java_script_enabled=False, viewport={"width": 360, "height": 700})
    for run, text in ((1, "5"), (3, "7 mg"), (4, "8")):
        page.get_by_label(f"yield of run {run}").fill(text)
    press(page, "Check these results")
    expect(page.get_by_label("yield of run 3")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("yield of run 3")).to_be_focused()
    page.get_by_label("yield of run 3").fill("7")
    study.add({"run": [4], "yield": [9]})  # a colleague, with the command
    press(page, "Check these results")
    shows(page, "Run 4 was already added as 9", ".refusal")
    press(page, "Replace the earlier results")
    press(page, "Go back and edit")
    expect(page.get_by_label("yield of run 1")).to_have_value("5")
    press(page, "Check these results")
    press(page, "Replace the earlier results")
    study.add({"run": [1], "yield": [5]})
    press(page, "Add these results")
    shows(page, "The study has changed since you looked")
    press(page, "Add these results")
    shows(page, "Added 1 result; 1 corrected", ".notice")
    assert study.export()["yield"].fillna(0).tolist() == [5, 0, 7, 8]


def test_what_was_typed_outlives_its_tab_until_it_is_saved(visit, study):
    page = visit(f"{study.url}/results")
    press(page, "made at other settings")
    page.get_by_label("temp of run 1").fill("70")
    page.get_by_label("yield of run 1").fill("5")
    page.goto(study.url)
    page = page.context.new_page()
    page.goto(f"{study.url}/results")
    press(page, "Bring it back")
    expect(page.get_by_label("temp of run 1")).to_have_value("70", timeout=30_000)
    expect(page.locator("#draft")).to_be_hidden()
    press(page, "Check these results")
    press(page, "Add these results")
    shows(page, "Added 1 result", ".notice")
    page.wait_for_load_state()
    assert study.export().loc[0, ["temp", "yield"]].tolist() == [70, 5]
    assert page.evaluate("localStorage.length") == 0


def test_an_upload_is_kept_through_its_refusals(visit, study):
    rows = "ligand;temp;yield\nXPhos;60;41,27\nSPhos;60;52,83\nXPhos;80;63,19\n"
    page = visit(f"{study.url}/results")
    unfold(page, "upload a file")
    upload(page, "file", rows + "SPhoss;80;7\n")
    press(page, "Check these results")
    shows(page, "SPhoss", "td.at-fault")
    upload(page, "file", rows)
    press(page, "Check these results")
    press(page, "Add these results")
    press(page, "Enter results")
    unfold(page, "upload a file")
    upload(page, "file", rows + "SPhos;80;70,44\n")
    press(page, "Check these results")
    expect(page.locator(".refusal button")).to_have_count(3)
    assert "--" not in page.locator(".refusal").inner_text()
    press(page, "Count only the new rows")
    press(page, "Add these results")
    shows(page, "Added 1 result", ".notice")
    assert sorted(study.export()["yield"]) == [41.27, 52.83, 63.19, 70.44]


def test_a_test_against_a_control_by_keyboard_alone(visit, server):
    page = visit("/new?kind=visitors")

    def type_into(selector, text):
        for _ in range(40):
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return page.keyboard.type(text)
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    for field, text in {
        "name": "landing",
        "factor0": "page",
        "values0": "old, new",
        "control": "old",
    }.items():
        type_into(f"#{field}", text)
    type_into("#outcome", "orders")
    type_into("#within", "0.3\n")
    shows(page, "The study is ready")
    type_into("#n", "10,000\n")
    shows(page, "50%")
    type_into("a.main", "\n")
    shows(page, "Enter results", "h1")
    # Enter goes down a column, and from its last cell sends the form.
    type_into("[aria-label='orders of run 1']", "200\n330")
    page.keyboard.press("ArrowUp")
    type_into("[aria-label='visitors of run 1']", "5000\n5000\n")
    shows(page, "Check before it counts")
    type_into("button.main", "\n")
    shows(page, "Lifts over the control")
    study = ft.Study.open(server.folder / "landing.study")
    assert (study.settings.within, study.best().decision) == (0.003, "ship")


def test_a_design_and_its_fit(visit):
    page = visit("/design")
    fill(
        page,
        factor0="temp",
        values0="150 to 200",
        factor1="dose",
        values1="0.1 to 10 log",
        outcome="yield",
        n="8",
    )
    press(page, "Make the design")
    sheet = pd.read_csv(download(page, "CSV"))
    page.reload()
    assert pd.read_csv(download(page, "CSV")).equals(sheet)
    sheet["yield"] = sheet["temp"] / 2 + (sheet["dose"] > 1) * 20 + [0.1, -0.2, 0.3, 0, -0.1, 0.2, 0, -0.3]
    press(page, "fit its results")
    upload(page, "file", sheet.to_csv(index=False))
    press(page, "Continue")
    fitted = ft.fit(sheet, "yield", factors={"temp": None, "dose": ft.Range(0.1, 10, log=True)})
    shows(page, fitted.findings.equation)
    unfold(page, "Predict a setting")
    fill(page, setting0="175", setting1="1")
    press(page, "Predict")
    assert float(page.locator("#predicted td").nth(2).inner_text()) == pytest.approx(97.5, abs=0.3)


def test_a_bandit_is_watched_as_it_chooses(visit, server):
    server.client.put("/v1/bandits/banner", json={"arms": ["plain", "<i>offer</i>"]})
    page = visit()
    press(page, "banner")
    shows(page, "<i>offer</i>")
    server.client.post("/v1/bandits/banner/choose", json=[{"id": number} for number in range(37)])
    server.client.post("/v1/bandits/banner/reward", json={"id": 0, "reward": 1})
    expect(page.locator("dd")).to_have_text(["37", "1", "0", "37"], timeout=30_000)
    assert len(pd.read_csv(download(page, "Download the log"))) == 37
