"""Named levels in formulas: `solvent == THF` becomes a comparison with that level's position."""

import ast
from collections.abc import Iterable, Mapping

from dod.errors import InputError
from dod.spec.factor import Factor
from dod.spec.formula import Formula, parse
from dod.spec.names import unknown


def parse_with_levels(text: str, factors: Mapping[str, Factor], names: Iterable[str] = ()) -> Formula:
    """`parse` for a formula of the factors and of other `names`. Evaluate it on the levels' positions."""
    named = {name: factor.ordered_levels for name, factor in factors.items() if factor.categorical}
    tree = parse(text, [*factors, *names, *(str(level) for some in named.values() for level in some)]).tree
    tested = set()
    for node in ast.walk(tree):
        match node:
            case ast.Compare(
                ast.Name(name), [ast.Eq() | ast.NotEq()], [ast.Name(level) | ast.Constant(level)]
            ) if name in named:
                node.comparators = [ast.Constant(_position(level, name, named[name], text))]
                tested.add(node.left)
    formula = Formula.of(text, tree)
    read = formula.names.intersection(named)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in read and node not in tested:
            example = f"{node.id} == {named[node.id][0]}"
            raise InputError(f"In {text!r}: {node.id} has named levels; test one of them, as in {example!r}.")
    return formula


def _position(written: object, name: str, levels: list[object], text: str) -> float:
    for position, level in enumerate(levels):
        if written in (level, str(level)) or (isinstance(level, bool) and written == str(level).lower()):
            return float(position)
    raise InputError(f"In {text!r}: {name} has the {unknown('level', written, levels)}")
