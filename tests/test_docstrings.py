"""`help()` explains every public name, and its examples give what they say."""

import doctest
import functools
import inspect
import re

import pytest

import tokentrie
from tokentrie import eliza, server
from tokentrie.options import Options

PUBLIC = {name: getattr(m, name) for m in (tokentrie, eliza, server) for name in m.__all__}
NEVER_BUILT_BY_USERS = (tokentrie.Error, tokentrie.Constraint, eliza.TokenTrieNode)


def documented():
    """The public classes and functions, and the methods and properties that we wrote for them."""
    for name, public in PUBLIC.items():
        if inspect.isfunction(public) or inspect.isclass(public):
            yield name, public
        for member_name, member in inspect.getmembers(public) if inspect.isclass(public) else ():
            member = member.fget if isinstance(member, property) else member
            module = getattr(member, "__module__", None) or ""
            if callable(member) and module.startswith("tokentrie.") and member_name[0] != "_":
                yield f"{name}.{member_name}", member


def unmentioned(names, docstring):
    return sorted({*names} - {"self", *re.findall(r"\w+", docstring.partition(">>>")[0])})


def test_every_public_name_has_a_docstring_with_its_parameters():
    faults = {}
    for name, public in documented():
        docstring = inspect.getdoc(public) or ""
        if not docstring or docstring.startswith(f"{name}("):  # a dataclass makes up its own
            faults[name] = "no docstring"
        elif inspect.isclass(public) and issubclass(public, (*NEVER_BUILT_BY_USERS, Warning)):
            continue
        elif missing := unmentioned(inspect.signature(public).parameters, docstring):
            faults[name] = missing
    assert faults == {}


def test_generate_describes_every_option():
    assert unmentioned(Options.__optional_keys__, tokentrie.SDK.generate.__doc__) == []


EXAMPLES = {
    name: public.__doc__ for name, public in documented() if ">>>" in (public.__doc__ or "")
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_give_what_they_say(name, sdk, load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {**PUBLIC, "sdk": sdk, "SDK": functools.partial(load, sdk.model_path)}
    examples = doctest.DocTestParser().get_doctest(EXAMPLES[name], names, name, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(examples).failed == 0
