"""The committed pages are what the declarations give."""

import re

import pytest

from dev.reference.pages import DOCS, ROOT, pages, written
from gcefleet.compute.catalog import DATA_SOURCES, RESOURCES
from gcefleet.model.schema import resource_schema

FOLDERS = pytest.mark.parametrize(("folder", "types"), [("resources", RESOURCES), ("data-sources", DATA_SOURCES)])


def test_no_page_is_stale_missing_or_left_over():
    wanted, found = pages(), {page: page.read_text(encoding="utf-8") for page in written()}
    wrong = [str(page.relative_to(ROOT)) for page in sorted({*wanted, *found}) if wanted.get(page) != found.get(page)]
    assert not wrong, f"Run `make docs`. Stale, missing or left over: {', '.join(wrong)}"


@FOLDERS
def test_each_type_has_an_example_and_no_other_does(folder, types):
    assert {example.name for example in (ROOT / "examples" / folder).iterdir()} == set(types)


@FOLDERS
def test_a_page_lists_as_arguments_what_terraform_accepts(folder, types):
    def settable(body):
        yield from (each.name for each in body.attributes if each.required or each.optional)
        for block in body.blocks:
            if block.name != "timeouts":
                yield from (block.name, *settable(block.body))

    for name, declared in types.items():
        page = (DOCS / folder / f"{name.removeprefix('google_')}.md").read_text(encoding="utf-8")
        listed = re.findall(r"^- \[?`(\w+)`\S* \((?:Required|Optional)", page, re.MULTILINE)
        body = resource_schema(declared).body
        without_id = body._replace(attributes=[each for each in body.attributes if each.name != "id"])
        assert sorted(listed) == sorted(settable(without_id)), name
