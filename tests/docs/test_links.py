"""Every relative link in a Markdown file, and every page of the manual that a source names, must exist."""

import re
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]


def tracked(*patterns):
    names = subprocess.check_output(["git", "ls-files", "-z", *patterns], cwd=ROOT, text=True)
    return [ROOT / name for name in names.split("\0") if name]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


@cache
def anchors(page):
    """Returns the anchors that GitHub gives to the page's headings. A repeated one gets a number."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    repeats = [slugs[:position].count(slug) for position, slug in enumerate(slugs)]
    return {f"{slug}-{repeat}" if repeat else slug for slug, repeat in zip(slugs, repeats, strict=True)}


def links(page):
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if not re.match(r"\w+:", link)]


def exists(link, origin):
    name, _, anchor = link.partition("#")
    target = origin.parent / name if name else origin
    return target.exists() and (not anchor or anchor in anchors(target))


def test_a_missing_page_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `run` command\n\n## Limits\n\n## Limits\n\n```sh\n# comment\n```\n\n"
        "[a](#the-run-command) [b](page.md#limits-1) [c](#comment) [d](other.md) `x[0](y)` [e](https://a.b)\n"
    )
    found = {link: exists(link, page) for link in links(page)}
    assert found == {"#the-run-command": True, "page.md#limits-1": True, "#comment": False, "other.md": False}


def test_every_link_leads_somewhere():
    pages = tracked("*.md")
    assert ROOT / "README.md" in pages
    assert [f"{page}: {link}" for page in pages for link in links(page) if not exists(link, page)] == []


def test_every_page_that_a_source_names_exists():
    pattern = r"docs/[[:alnum:]_/-]+\.md(#[[:alnum:]_-]+)?"
    lines = subprocess.check_output(["git", "grep", "-IoE", pattern], cwd=ROOT, text=True).splitlines()
    assert [line for line in lines if not exists(line.rpartition(":")[2], ROOT / "README.md")] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / link.partition("#")[0] for link in links(index)}
    assert set(tracked("docs/*.md")) - listed == {index}
