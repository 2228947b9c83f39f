"""Imports run one way."""

import re
import subprocess
import sys
from pathlib import Path

import tokentrie

LAYERS = [
    ["__main__"],
    ["cli"],
    ["server"],
    ["__init__"],
    ["sdk"],
    ["backend"],
    ["calls", "session", "task_requests"],
    ["tasks"],
    ["reports"],
    ["examples"],
    ["eliza", "engine", "prompting", "models"],
    ["decode"],
    ["options", "runtime", "messages", "evidence"],
    ["constraints", "json_data"],
    ["result", "_vocabulary"],
    ["events", "_mask", "_trie", "values"],
    ["kernels", "json_scanner", "cache", "progress", "text_files"],
    ["interrupts"],
    ["checks"],
    ["errors", "code_files", "json_strings"],
]
"""Each part may import only from the rows below its own."""

EXCEPTIONS = {
    ("cache.py", "__init__"),  # the version, read when the first entry is named
    ("runtime/trie_sampler.py", "eliza"),  # only the sampler's documented address
    ("kernels/_graph.pyx", "_mask"),  # the hook reads the fields of a token set
}
IMPORT = re.compile(r"^\s*(?:from|import) tokentrie(?:\.(\w+)| import \(?\s*(\w+))?", re.MULTILINE)


def test_imports_run_down_the_layers():
    depth = {name: row for row, names in enumerate(LAYERS) for name in names}
    root, upward = Path(tokentrie.__file__).parent, set()
    for path in (path for kind in ("py", "pyx", "pxd") for path in root.rglob(f"*.{kind}")):
        part = path.relative_to(root).with_suffix("").parts[0]
        for module, name in IMPORT.findall(path.read_text(encoding="utf-8")):
            target = module or (name if name in depth else "__init__")
            if target != part and depth[target] <= depth[part]:
                upward.add((path.relative_to(root).as_posix(), target))
    assert upward == EXCEPTIONS


def test_a_task_for_a_plain_schema_starts_without_the_other_compilers():
    code = (
        "import sys; from tokentrie import Task; from tokentrie.examples.forms import form_of;"
        "form_of({'schema': {'type': 'boolean'}}); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unwanted = ("sdk", "constraints.tools", "constraints.guidance", "examples.files.reading")
    assert "tokentrie.constraints.compiler" in loaded
    assert [name for name in unwanted if f"tokentrie.{name}" in loaded] == []
