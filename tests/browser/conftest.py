"""A server on loopback and a Chromium for each module, since Playwright holds the thread's event loop."""

import faulthandler
import os
import re
import shutil
import sys
import threading
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import sync_playwright

import fewtrials as ft
from benchmarks.service_harness import TOKEN, Server
from fewtrials.service.sessions import Sessions

CHROMIUM = (
    os.environ.get("FEWTRIALS_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
)
LONGEST_TEST = 150  # seconds


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium: install Debian's chromium, or name one in FEWTRIALS_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
        browser.process = psutil.Process(next(one["id"] for one in processes if one["type"] == "browser"))
        yield browser
        with bounded(browser):
            browser.close()


@contextmanager
def bounded(browser):
    """Scripts, key presses, downloads and closing have no timeout, but fail once the browser is gone."""

    def give_up():
        faulthandler.dump_traceback(sys.__stderr__)
        browser.process.kill()

    (timer := threading.Timer(LONGEST_TEST, give_up)).start()
    try:
        yield
    finally:
        timer.cancel()


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with Server(folder := tmp_path_factory.mktemp("served")) as server:
        server.folder, server.url = folder, f"http://127.0.0.1:{server.port}"
        yield server


@pytest.fixture
def visit(browser, server):
    """Opens a signed-in page. An error of script, or a breach of the content policy, fails the test."""
    contexts, errors = [], []

    def answer(dialog):
        """One that is left open freezes its page, and any script that waits on it."""
        if dialog.type != "beforeunload":
            errors.append(dialog.message)
        dialog.accept()

    def visit(path="/", **options):
        contexts.append(context := browser.new_context(base_url=server.url, **options))
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda told: errors.extend(re.findall(".*Content.Security.Policy.*", told.text)))
        page.on("dialog", answer)
        context.request.get(Sessions(TOKEN).link, max_redirects=0)
        page.goto(path)
        return page

    with bounded(browser):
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
