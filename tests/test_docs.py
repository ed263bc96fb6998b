"""Every example in the manual prints what the manual shows, and every link leads somewhere."""

import re

import pytest

from tests.manual import BLOCK, PAGES, ROOT, with_real_outputs

COUNTING = "```python\nfor number in range(1, 7):\n    print('line', number)\n```\n"
INIT = "```console\n$ fewtrials init a.study x=1,2 --maximize y\n"


def name(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for file, anchor in re.findall(r"\]\(([^)#:\s]*)(?:#([^)]*))?\)", prose(page)):
        yield (page.parent / file if file else page).resolve(), anchor


def counting(*lines):
    return COUNTING + "\n```text\n" + "".join(f"{line}\n" for line in lines) + "```\n"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_examples_print_what_is_shown(page):
    text = page.read_text("utf-8")
    assert text == with_real_outputs(text), "If the new output is right, run: python -m tests.manual"


@pytest.mark.parametrize(
    ("shown", "real"),
    [
        (["line 1", "...", "line 4", "..."], ["line 1", "...", "line 4", "..."]),
        (["line 0", "...", "line 4!", "...", "line 7"], ["line 1", "...", "line 4", "...", "line 6"]),
        (["...", "line 5"], ["...", "line 6"]),
        (["line 1"], [f"line {number}" for number in range(1, 7)]),
        (["..."], [f"line {number}" for number in range(1, 7)]),
    ],
)
def test_a_wrong_output_is_noticed_and_mended_around_its_gaps(shown, real):
    assert with_real_outputs(counting(*shown)) == counting(*real)


@pytest.mark.parametrize("page", [COUNTING, INIT + "```\n", INIT + "A study of z.\n...\n```\n"])
def test_a_missing_or_wrong_output_is_noticed(page):
    mended = with_real_outputs(page)
    assert mended != page
    assert with_real_outputs(mended) == mended


def test_a_refusal_is_not_taken_for_an_output():
    with pytest.raises(AssertionError, match="Error"):
        with_real_outputs("```console\n$ fewtrials best missing.study\n```\n")


def test_links_lead_somewhere():
    broken = [
        (name(page), target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_and_picture_is_linked():
    linked = {target for page in PAGES for target, _ in links(page)}
    assert {file.resolve() for file in (ROOT / "docs").rglob("*.*")} <= linked
