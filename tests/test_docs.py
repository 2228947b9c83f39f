"""Runs each page's Python examples in order. The server has its own test.

A comment is a line of the output if it follows `print(...)` on its line, or stands at the margin
right below code that prints. In it, `...` stands for any text, such as a probability's last digits.
"""

import functools
import re
import shutil
from pathlib import Path

import pytest

import tokentrie

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FRAGMENT = "<!-- fragment -->\n"  # marks an example that leans on objects the reader already has


def examples(page):
    blocks = re.findall(f"({FRAGMENT})?```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    return [code for fragment, code in blocks if not fragment]


def promised(code):
    """The lines that an example says it prints."""
    below = False
    for line in code.splitlines():
        if below and line.startswith("# "):
            yield line[2:]
        elif "print(" in line and "  # " in line:
            yield line.partition("  # ")[2]
        below = "print(" in line or (below and bool(line))


def unprinted(code, output):
    """The first promised line that is missing or out of order."""
    lines = iter(output.splitlines())
    for line in promised(code):
        pattern = ".*".join(map(re.escape, line.split("...")))
        if not any(re.fullmatch(pattern, each) for each in lines):
            return line
    return None


def test_comments_are_held_against_the_output():
    code = "print(a)  # 0.9...\nb = 2  # a remark\nprint(b)\n# 2\n\n# another remark\nc = 3\n"
    assert unprinted(code, "0.93\nmore\n2\n") is None
    assert unprinted(code, "0.83\n2\n") == "0.9..."
    assert unprinted(code, "0.93\n22\n") == unprinted(code, "2\n0.93\n") == "2"


ON_GRANITE = {"guide", "prompts", "tools"}  # the test model loops on these, or answers otherwise


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.granite] * (page.stem in ON_GRANITE))
        for page in PAGES
        if examples(page) and page.stem != "server"
    ],
)
def test_the_examples_print_what_they_say(page, load, request, tmp_path, monkeypatch, capsys):
    model_path = request.getfixturevalue(
        "granite_path" if page.stem in ON_GRANITE else "model_path"
    )
    sdk = functools.partial(load, model_path, cache_dir=tmp_path, threads=2)
    monkeypatch.setattr(tokentrie, "SDK", sdk)
    shutil.copytree(ROOT / "examples", tmp_path / "work/examples")
    monkeypatch.chdir(tmp_path / "work")  # some examples save files
    names = {"__name__": __name__}
    for code in examples(page):
        exec(compile(code, str(page), "exec"), names)
        output = capsys.readouterr().out
        assert unprinted(code, output) is None, output
    assert len(names) > 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
