"""Short names for facts, to tell whether they have changed."""

from hashlib import sha256


def digest(*facts: object) -> str:
    return sha256(repr(facts).encode()).hexdigest()[:16]
