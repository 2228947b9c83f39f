"""Seeded JSON documents, and ways to cut them up and damage them."""

import json

_CHARACTERS = 'ab ,:{}[]"\\/\n\t\x00é中😀𝄞u'


def random_text(rng):
    return "".join(rng.choices(_CHARACTERS, k=rng.randrange(8)))


def random_value(rng, depth=3):
    kind = rng.randrange(7 if depth else 4)
    if kind == 0:
        return rng.choice([True, False, None])
    if kind == 1:
        return rng.choice([0, -7, 10**25, rng.randrange(999), rng.uniform(-9, 9), 1e-30, 2e40])
    if kind < 4:
        return random_text(rng)
    values = [random_value(rng, depth - 1) for _ in range(rng.randrange(5))]
    return values if kind == 4 else {random_text(rng): value for value in values}


def random_layout(rng, value):
    return json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1, "\t"]))


def chunks(rng, text):
    longest, position = rng.choice([1, 3, 20]), 0
    while position < len(text):
        end = position + rng.randint(0, longest)
        yield text[position:end]
        position = end


def damaged(rng, text):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        junk = rng.choice([*'{}[]",:;\\-.e0 t', "", "\\u", "\\ud83d", "\\ude00"])
        text = text[:at] + junk + text[at + rng.randrange(2) :]
    return text
