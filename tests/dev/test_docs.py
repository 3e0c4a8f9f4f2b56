"""The manual's links lead somewhere, and its lists are complete."""

import re
from itertools import product

from dev.reference.differences import code, rows
from tests.e2e.official.differences import deliberate
from tests.support.tools import ROOT

PAGES = [*ROOT.glob("*.md"), *(page for folder in ("docs", "examples") for page in (ROOT / folder).rglob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = {re.sub(r"[^\w -]", "", heading).strip().lower().replace(" ", "-") for heading in headings}
    return slugs | set(re.findall(r'<a (?:id|name)="([^"]+)"', prose(page)))


def broken_links(page):
    for link in set(re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page.relative_to(ROOT)}: {link}"


def test_every_link_resolves():
    assert [link for page in PAGES for link in broken_links(page)] == []


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    listed = set(re.findall(r"\]\((\w[\w/-]*\.md)", (docs / "README.md").read_text()))
    pages = {page.relative_to(docs) for page in docs.rglob("*.md")}
    assert {str(page) for page in pages if page.parts[0] not in ("README.md", "resources", "data-sources")} == listed


def test_the_manual_describes_each_plan_whose_action_differs_from_the_official_one():
    described = {(kind, path) for types, paths, _ in rows("Plans") for kind in code(types) for path in code(paths)}
    for each in deliberate():
        if not each.general and each.official != each.ours and each.attributes != ["(import)"]:
            assert set(product(each.types, each.attributes)) <= described, each
