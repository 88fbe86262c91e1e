"""Reads a chemical equation: `2 A + B <=> C`, `H+ + OH- -> H2O`, `1/2 O2 + CO -> CO2`, `A ->`."""

import re
from collections.abc import Container
from dataclasses import dataclass

from dod.errors import InputError

NOTHING = ("", "0", "∅")
_OUTSIDE_BACKTICKS = r"(?=[^`]*(?:`[^`]*`[^`]*)*$)"
_ARROW = re.compile(r"(<[-=]{1,2}>|[⇌⇄↔]|(?:(?<=\s)-)?->|==?>|[→⟶])" + _OUTSIDE_BACKTICKS)
_PLUS = re.compile(r"(?:\s\+|\+(?=\s*[^\s+)\]]))" + _OUTSIDE_BACKTICKS)  # and not the charge of an ion
_AMOUNT = re.compile(r"(\d+\.?\d*|\.\d+)(?:/([1-9]\d*))?(?:\s*\*\s*|\s+|(?=[^\W\d]|[`(\[]))(.+)")


@dataclass(frozen=True)
class Equation:
    reactants: dict[str, float]
    products: dict[str, float]
    reversible: bool

    @property
    def change(self) -> dict[str, float]:
        """How much of each species one unit of reaction makes."""
        return {name: self.products.get(name, 0) - self.reactants.get(name, 0) for name in self.species}

    @property
    def species(self) -> list[str]:
        return list(self.reactants | self.products)


def read_equation(text: str, names: Container[str] = ()) -> Equation:
    """`2a` is two of `a`, unless it is among `names` or stands in backticks."""
    parts = _ARROW.split(text)
    if len(parts) != 3:
        raise InputError(f"The equation {text!r} needs exactly one arrow: -> or, if it is reversible, <=>.")
    left, arrow, right = parts
    equation = Equation(_side(left, text, names), _side(right, text, names), arrow[0] in "<⇌⇄↔")
    if not equation.species:
        raise InputError(f"The equation {text!r} names no species.")
    return equation


def _side(side: str, text: str, names: Container[str]) -> dict[str, float]:
    amounts: dict[str, float] = {}
    if side.strip() in NOTHING:
        return amounts
    for part in map(str.strip, _PLUS.split(side)):
        amount, name = 1.0, part
        if part not in names and (match := _AMOUNT.fullmatch(part)):
            amount, name = float(match[1]) / float(match[2] or 1), match[3]
        if quoted := re.fullmatch("`([^`]+)`", name):
            name = quoted[1]
        elif name not in names and not re.fullmatch(r"[^\s`<>]+", name):
            raise InputError(
                f"Cannot read {part!r} in the equation {text!r}. Put + between species, "
                "and a name with spaces in `backticks`."
            )
        amounts[name] = amounts.get(name, 0.0) + amount
    return amounts
