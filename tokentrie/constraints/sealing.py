"""Encrypts a stored constraint with a key that only the same constraint gives.

Phones have no cipher library, so the key stream is SHAKE-128 of the key and a nonce. The nonce is a
keyed hash of the content: different content never shares a stream.
"""

import hashlib
import hmac
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np


def seal(secret: bytes, sections: Sequence[bytes]) -> list[bytes]:
    nonce = hmac.digest(secret, b"".join(sections), "sha256")
    return [nonce, *_masked(secret + nonce, sections)]


def unseal(secret: bytes, sections: Sequence[bytes | memoryview]) -> list[bytes]:
    nonce, *rest = sections
    return _masked(secret + nonce, rest)


def _masked(seed: bytes, sections: Sequence[bytes | memoryview]) -> list[bytes]:
    data = np.frombuffer(b"".join(sections), np.uint8)
    data = data ^ np.frombuffer(hashlib.shake_128(seed).digest(len(data)), np.uint8)
    edges = accumulate(map(len, sections), initial=0)
    return [data[start:stop].tobytes() for start, stop in pairwise(edges)]
