"""Give each file of a directory its own decimal separator, if the files come from different locales."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from flowtool.corrections import Correction
from flowtool.parsing.column_evidence import InferredType
from flowtool.parsing.numbers import DECIMAL_SEPARATORS
from flowtool.parsing.numeric_inference import collect_decimal_votes, resolve_decimal_separators
from flowtool.parsing.options import ParseDefaults, ParseOptions
from flowtool.parsing.untyped_block import BlockTypeEvidence, UntypedBlock, infer_numeric_type


class FileBlocks(NamedTuple):
    block_indices: slice
    fallback_decimal: str


def resolve_file_decimals(
    names: Sequence[str],
    evidence: Sequence[Sequence[BlockTypeEvidence]],
    starts: Sequence[int],
    files: Sequence[FileBlocks],
    options: ParseOptions,
    format_location: Callable[[int], str],
) -> tuple[list[list[str]], list[Correction]]:
    """Return each block's decimal separator for each column, or no blocks if all files agree, and the warnings.

    A file whose own numbers do not decide follows the files with the same `fallback_decimal`.
    """
    types_by_file = [
        [
            infer_numeric_type(name, blocks[file.block_indices], starts[file.block_indices])
            for name, blocks in zip(names, evidence, strict=True)
        ]
        for file in files
    ]
    numeric_by_file: list[list[InferredType]] = [list(filter(None, types)) for types in types_by_file]
    votes_by_fallback: dict[str, set[str]] = {decimal: set() for decimal in DECIMAL_SEPARATORS}
    for file, numeric in zip(files, numeric_by_file, strict=True):
        votes_by_fallback[file.fallback_decimal] |= collect_decimal_votes(numeric)
    file_decimals, block_decimals = set(), []
    for file, types, numeric in zip(files, types_by_file, numeric_by_file, strict=True):
        votes = votes_by_fallback[file.fallback_decimal]
        defaults = options.defaults
        if len(votes) == 1:
            defaults = ParseDefaults("point" if "point" in votes else "comma")
        file_options = replace(options, fallback_decimal=file.fallback_decimal, defaults=defaults)
        file_decimals.add(resolve_decimal_separators(numeric, file_options, format_location))
        conventions = [inferred.convention if inferred else "" for inferred in types]
        block_decimals += [conventions] * len(starts[file.block_indices])
    if len(file_decimals - {""}) < 2 and len({file.fallback_decimal for file in files}) < 2:
        return [], []
    return block_decimals, [c for numeric in numeric_by_file for inferred in numeric for c in inferred.corrections]


def apply_decimals(block: UntypedBlock, decimals: Sequence[str]) -> UntypedBlock:
    """Return `block` with each column's numbers fixed at its entry of `decimals`, under either separator."""
    numbers = [
        replace(parsed, values_by_decimal=dict.fromkeys(DECIMAL_SEPARATORS, parsed.values_by_decimal[decimal]))
        if parsed and decimal
        else parsed
        for parsed, decimal in zip(block.numbers, decimals, strict=True)
    ]
    return replace(block, numbers=numbers)
