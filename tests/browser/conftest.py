"""A server on loopback and a Chromium for each module, since Playwright holds the thread's event loop."""

import os
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import fewtrials as ft
from benchmarks.service_harness import TOKEN, Server
from fewtrials.service.sessions import Sessions

CHROMIUM = (
    os.environ.get("FEWTRIALS_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium: install Debian's chromium, or name one in FEWTRIALS_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with Server(folder := tmp_path_factory.mktemp("served")) as server:
        server.folder, server.url = folder, f"http://127.0.0.1:{server.port}"
        yield server


@pytest.fixture
def visit(browser, server):
    """Opens a signed-in page. An error of script, or a breach of the content policy, fails the test."""
    contexts, errors = [], []

    def visit(path="/", **options):
        contexts.append(context := browser.new_context(base_url=server.url, **options))
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda told: errors.extend(re.findall(".*Content.Security.Policy.*", told.text)))
        page.on(
            "dialog", lambda asked: asked.accept() if asked.type == "beforeunload" else errors.append(asked)
        )
        context.request.get(Sessions(TOKEN).link, max_redirects=0)
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def study(server, request):
    """As the command would make it, with four runs out."""
    path = server.folder / f"{request.node.originalname[5:45]}.study"
    path.unlink(missing_ok=True)
    study = ft.Study({"ligand": ["XPhos", "SPhos"], "temp": [60, 80]}, maximize="yield", path=path, seed=0)
    study.next(4)
    study.url = f"/studies/{path.stem}"
    return study
