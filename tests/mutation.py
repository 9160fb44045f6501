"""Seeded mutation of valid input, for fuzzing the parsers."""

from copy import deepcopy


def mutate_tokens(rng, tokens, replacements):
    tokens = list(tokens)
    for _ in range(rng.randint(1, 3)):
        index = rng.randint(0, len(tokens))
        tokens[index : index + rng.randint(0, 1)] = rng.choices(replacements, k=rng.randint(0, 2))
    return tokens


def mutate_json(rng, content, make_replacement):
    """Return a copy with 1 to 3 entries, at any depth, deleted or replaced by `make_replacement(key, value)`."""
    content = deepcopy(content)
    for _ in range(rng.randint(1, 3)):
        container, key = rng.choice(list(_iter_entries(content)) or [({0: 0}, 0)])
        if rng.random() < 0.2:
            del container[key]
        else:
            container[key] = deepcopy(make_replacement(key, container[key]))
    return content


def _iter_entries(container):
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        yield container, key
        if isinstance(value, dict | list):
            yield from _iter_entries(value)
