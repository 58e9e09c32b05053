import re

import pytest
from manual import PAGES, prose_of, quoted_in
from programs import ROOT


def links_of(page):
    """Each as the file that it names, and the anchor."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((ROOT / page).parent / path if path else ROOT / page, anchor) for path, anchor in targets]


def anchors_of(file):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(file), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


@pytest.mark.parametrize("page", PAGES)
def test_every_file_that_is_named_exists(page):
    folders = "|".join(folder.name for folder in ROOT.iterdir() if folder.is_dir() and folder.name != "build")
    named = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./*-]*", " ".join(quoted_in(page)))
    assert [name for name in named if not any(ROOT.glob(name)) and "deploy/keys" not in name] == []


def test_the_readme_lists_every_page_and_each_picture_is_shown():
    assert {ROOT / page for page in PAGES[1:]} - {file for file, _ in links_of("README.md")} == set()
    assert set(ROOT.glob("docs/*")) - {file for page in PAGES for file, _ in links_of(page)} == set()
