"""A chromosome as a short formula in the inputs' own units.

Every terminal carries a constant, so the tree is full of factors that a reader does not want. They are
gathered by keeping each part as a sum of products: {((text, power), ...): coefficient}.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from dod.arrays import Array
from dod.surrogates.gep.symbols import Symbol, arity

Product = tuple[tuple[str, float], ...]
Sum = dict[Product, float]

_MAX_EXPANDED = 16  # terms


@dataclass(frozen=True)
class Writer:
    names: Sequence[str]  # as they are written in a formula
    scaling: Array  # (2d, 2): terminal t is `scaling[t, 0] * input + scaling[t, 1]`
    rounded: Callable[[float], float]
    expand: bool  # multiply brackets out

    def link(self, chromosome: Array, weights: Array) -> Sum:
        genes = (_times(self._gene(gene), w) for gene, w in zip(chromosome, weights, strict=True) if w)
        return reduce(plus, genes, {})

    def text(self, terms: Sum) -> str:
        ordered = sorted(terms.items(), key=lambda term: not term[0])  # the constant last
        parts = [self._term(product, c) for product, value in ordered if (c := self.rounded(value))]
        return " + ".join(parts).replace("+ -", "- ") or "0"

    def _term(self, product: Product, coefficient: float) -> str:
        powers = [(base, self.rounded(power)) for base, power in product]
        above = [_raised(base, power) for base, power in powers if power > 0]
        below = [_raised(base, -power) for base, power in powers if power < 0]
        number = [] if above and abs(coefficient) == 1 else [_number(abs(coefficient))]
        return ("-" if coefficient < 0 else "") + "/".join(["*".join(number + above), *below])

    def _gene(self, gene: Array) -> Sum:
        symbols = gene[:, 0].astype(int).tolist()
        first = np.cumsum([1, *map(arity, symbols)])

        def node(k: int) -> Sum:
            arguments = [node(first[k] + i) for i in range(arity(symbols[k]))]
            return self._node(symbols[k], float(gene[k, 1]), arguments)

        return node(0)

    def _node(self, symbol: int, c: float, arguments: list[Sum]) -> Sum:
        match symbol, arguments:
            case Symbol.CONSTANT, []:
                return {(): c}
            case _, []:
                return self._input(symbol - Symbol.INPUT, c)
            case Symbol.ADD, [a, b]:
                return plus(a, b)
            case Symbol.SUB, [a, b]:
                return plus(a, _times(b, -1))
            case Symbol.MUL, [a, b]:
                return self._product(a, b)
            case Symbol.DIV, [a, b]:
                return self._product(a, self._power(b, -1))
            case Symbol.SQUARE, [a]:
                return self._product(a, a)
            case Symbol.SQRT | Symbol.POW, [a]:
                return self._power(a, 0.5 if symbol == Symbol.SQRT else c)
        return self._call(Symbol(symbol).name.lower(), arguments[0])

    def _input(self, terminal: int, c: float) -> Sum:
        index, shifted = divmod(terminal, 2)
        (slope, offset), variable = self.scaling[terminal], ((self.names[index], 1.0),)
        return {variable: slope, (): offset + c} if shifted else {variable: slope * c}

    def _call(self, function: str, argument: Sum) -> Sum:
        if set(argument) <= {()}:
            return {(): getattr(np, function)(argument.get((), 0.0))}
        if function == "log":
            size, unit = self._normalised(argument, signed=False)
            return {((f"log({self.text(unit)})", 1.0),): 1.0, (): np.log(size)}
        return {((f"{function}({self.text(argument)})", 1.0),): 1.0}

    def _product(self, a: Sum, b: Sum) -> Sum:
        by_number = set(a) == {()} or set(b) == {()}
        if not (by_number or (self.expand and len(a) * len(b) <= _MAX_EXPANDED)):
            a, b = self._bracketed(a), self._bracketed(b)
        return reduce(plus, ({_merged(p, q): x * y} for p, x in a.items() for q, y in b.items()), {})

    def _power(self, base: Sum, power: float) -> Sum:
        [(product, coefficient)] = self._bracketed(base).items()
        plain = coefficient > 0 and [p for _, p in product] in ([], [1])
        if power != -1 and not plain:  # (x * y) ** p is not x ** p * y ** p where both are negative
            coefficient, unit = self._normalised(base, signed=False)
            product = ((f"({self.text(unit)})", 1.0),)
        return {tuple((text, p * power) for text, p in product): np.float_power(coefficient, power)}

    def _bracketed(self, terms: Sum) -> Sum:
        """The same as a single term."""
        if len(terms) == 1:
            return terms
        size, unit = self._normalised(terms, signed=True)
        return {((f"({self.text(unit)})", 1.0),): size}

    def _normalised(self, terms: Sum, signed: bool) -> tuple[float, Sum]:
        """A factor, and what is left, whose first variable term has coefficient 1 (or -1 unless `signed`)."""
        lead = next((c for product, c in terms.items() if product and c), 1.0)
        size = lead if signed else abs(lead)
        return size, _times(terms, 1 / size)


def plus(a: Sum, b: Sum) -> Sum:
    return {product: a.get(product, 0.0) + b.get(product, 0.0) for product in a | b}


def _times(terms: Sum, factor: float) -> Sum:
    return {product: factor * coefficient for product, coefficient in terms.items()}


def _merged(a: Product, b: Product) -> Product:
    powers = dict(a)
    for base, power in b:
        powers[base] = powers.get(base, 0.0) + power
    return tuple(sorted((base, power) for base, power in powers.items() if power))


def _raised(base: str, power: float) -> str:
    if power == 0.5:
        return f"sqrt{base}" if base.startswith("(") else f"sqrt({base})"
    return base if power == 1 else f"{base}**{_number(power)}"


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0") if np.isfinite(value) else "(0/0)"
