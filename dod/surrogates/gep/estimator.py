"""The scikit-learn face of gene expression programming."""

import re
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from dod.arrays import Array
from dod.designs.folds import thin
from dod.errors import InputError
from dod.estimators import checked
from dod.parallel import report, run_tasks
from dod.scaling import mean_and_spread, standardised
from dod.spec.formula import parse, quote
from dod.surrogates.base import require_choice, require_count, require_range
from dod.surrogates.genetic.algorithm import Generation, evolve
from dod.surrogates.gep.expression import Rows
from dod.surrogates.gep.genome import FormulaGenome
from dod.surrogates.gep.linking import EXACT
from dod.surrogates.gep.scoring import score
from dod.surrogates.gep.symbols import FUNCTIONS
from dod.surrogates.gep.writing import Writer, plus

_CHUNK = 50  # individuals scored in one piece of work
_PATIENCE = 12  # generations spent looking for a shorter formula, once one fits exactly
_MARGIN = 0.05  # of each input's range: how far past the rows a formula must still be defined
_POLISH_ROWS = 10_000


class GEP(RegressorMixin, BaseEstimator):
    """Evolves a formula: the weighted sum of up to `genes` expressions, each with a head of `head` symbols.

    `functions` is any of add, sub, mul, div, square, sqrt, pow, exp, log, sin and cos. Fitness is the
    leave-one-out error of the weights on up to `max_rows` rows, after `tuning_steps` steps on the constants,
    with a charge for length that `parsimony` scales. `max_seconds` ends the search early, and so makes the
    result depend on the machine.

    After fitting: `formula_`, the text that `predict` evaluates, in the columns' names or x0, x1...; and
    `history_`, the best fitness of each generation as a penalised mean squared error.
    """

    def __init__(
        self,
        *,
        genes: int = 8,
        head: int = 9,
        functions: Sequence[str] = tuple(FUNCTIONS),
        population: int = 100,
        generations: int = 70,
        mutation: float = 1.2,
        transposition: float = 0.1,
        recombination: float = 0.2,
        selection: str = "tournament",
        elite: int = 2,
        tuning_steps: int = 4,
        parsimony: float = 1.0,
        max_rows: int = 400,
        max_seconds: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.genes = genes
        self.head = head
        self.functions = functions
        self.population = population
        self.generations = generations
        self.mutation = mutation
        self.transposition = transposition
        self.recombination = recombination
        self.selection = selection
        self.elite = elite
        self.tuning_steps = tuning_steps
        self.parsimony = parsimony
        self.max_rows = max_rows
        self.max_seconds = max_seconds
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_settings()
        x, target = checked(self, X, y, y_numeric=True)
        self.low_, self.high_ = _safe_range(x)
        scaling = _scaling(x)
        ranked, history = self._search(self._rows(x, target, scaling, self.max_rows))
        self.history_ = np.exp(history) * np.var(target)
        rows = self._rows(x, target, scaling, _POLISH_ROWS)
        formulas = (self._write(*self._polish(chromosome, rows), scaling, x, target) for chromosome in ranked)
        self.formula_ = next(filter(None, formulas), repr(float(np.mean(target))))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The value of `formula_`; where that is undefined, its value at the edge of the fitted range."""
        check_is_fitted(self)
        x = checked(self, X, reset=False)
        values = self._evaluate(self.formula_, x)
        if (undefined := ~np.isfinite(values)).any():
            values[undefined] = self._evaluate(self.formula_, np.clip(x[undefined], self.low_, self.high_))
        return values

    def formula_in(self, names: Sequence[str]) -> str:
        """For a model fitted to a plain array: `formula_` with these names in place of x0, x1..."""
        return re.sub(r"\bx(\d+)\b", lambda match: quote(names[int(match[1])]), self.formula_)

    def _check_settings(self) -> None:
        require_count(self, 1, 20, "genes", "head")
        require_count(self, 1, 1e9, "generations", "elite", "max_rows")
        require_count(self, 2, 100_000, "population")
        require_range(self, 0, 1, "transposition", "recombination")
        require_range(self, 0, 1e9, "mutation", "tuning_steps", "parsimony", "max_seconds")
        for function in self.functions:
            require_choice("function", function, FUNCTIONS)
        if not self.functions:
            raise InputError(f"GEP needs at least one function. Choose from {', '.join(FUNCTIONS)}.")

    def _rows(self, x: Array, y: Array, scaling: Array, limit: int) -> Rows:
        kept = thin(np.arange(len(x)), limit)
        slope, offset = scaling.T[:, :, None]
        terminals = slope * np.repeat(x[kept].T, 2, axis=0) + offset
        bounds = slope * np.repeat(np.column_stack([self.low_, self.high_]), 2, axis=0) + offset
        return Rows(np.ascontiguousarray(terminals), bounds, standardised(y)[kept])

    def _charge(self, rows: Rows) -> float:
        """For each node, on the log of the error. Schwarz's criterion, with two nodes to a parameter."""
        return self.parsimony * 0.5 * np.log(len(rows.y) + 1) / len(rows.y)

    def _generations(self, rows: Rows) -> Iterator[Generation]:
        scorer = partial(score, rows=rows, steps=self.tuning_steps, parsimony=self._charge(rows))
        seconds = _CHUNK * len(rows.y) * self.genes * (1 + 3 * self.tuning_steps) * 1e-8

        def evaluate(chromosomes: Array) -> tuple[Array, Array]:
            chunks = [chromosomes[start : start + _CHUNK] for start in range(0, len(chromosomes), _CHUNK)]
            tuned, scores, _ = zip(*run_tasks(scorer, chunks, name="formulas", seconds=seconds), strict=True)
            return np.nan_to_num(np.concatenate(scores), nan=np.inf), np.concatenate(tuned)

        functions = tuple(FUNCTIONS[name] for name in self.functions)
        rates = self.mutation, self.transposition, self.recombination
        return evolve(
            FormulaGenome(functions, _input_odds(rows), self.genes, self.head, *rates),
            evaluate,
            population=self.population,
            elite=self.elite,
            selection=self.selection,
            seed=self.random_state,
        )

    def _search(self, rows: Rows) -> tuple[Array, Array]:
        """The last generation, best first, and the best score of each generation."""
        deadline = time.perf_counter() + (self.max_seconds or np.inf)
        history: list[float] = []
        for generation in islice(self._generations(rows), self.generations):
            history.append(generation.errors[0])
            report("generations", len(history), self.generations)
            settled = len(history) > _PATIENCE and history[-1] > history[-1 - _PATIENCE] - 1e-3
            exact = history[-1] < np.log(2 * EXACT) + self._charge(rows) * self.genes * self.head
            if (exact and settled) or time.perf_counter() > deadline:
                break
        return generation.chromosomes, np.array(history)

    def _polish(self, chromosome: Array, rows: Rows) -> tuple[Array, Array]:
        """The chromosome tuned to the end, and its genes' weights."""
        best = score(chromosome[None], rows, 0, self._charge(rows))
        for _ in range(3):
            tuned = score(best.chromosomes, rows, 10 * self.tuning_steps, self._charge(rows))
            best = min(best, tuned, key=lambda scored: scored.scores[0])
        return best.chromosomes[0], best.weights[0]

    def _write(self, chromosome: Array, weights: Array, scaling: Array, x: Array, y: Array) -> str:
        """The shortest spelling, with the fewest digits, that fits as well as the full one.

        Empty if the formula overflows when it is written in the inputs' own units.
        """
        names, scale = [quote(name) for name in self._names()], y.std()

        def spell(digits: int, decimals: int, expand: bool) -> tuple[str, float]:
            writer = Writer(names, scaling, lambda c: float(f"{round(c, decimals):.{digits}g}"), expand)
            terms = writer.link(chromosome, weights * scale)
            rest = y - self._evaluate(writer.text(terms), x)
            if not np.isfinite(rest.mean()):
                return "", np.inf
            text = writer.text(plus(terms, {(): float(rest.mean())}))
            return text, np.sqrt(np.mean((y - self._evaluate(text, x)) ** 2))

        with np.errstate(all="ignore"):
            full, error = spell(17, 300, False)
            for digits in range(3, 16):
                spellings = [spell(digits, *style) for style in product((5, 300), (False, True))]
                if good := [text for text, e in spellings if e <= 1.005 * error + 1e-7 * scale]:
                    return min(good, key=len)
        return full

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)]))

    def _evaluate(self, formula: str, x: Array) -> Array:
        return np.zeros(len(x)) + parse(formula).evaluate(dict(zip(self._names(), x.T, strict=True)))


def _safe_range(x: Array) -> tuple[Array, Array]:
    """A little wider than the rows, but keeping an input that has one sign clear of zero."""
    low, high = x.min(axis=0), x.max(axis=0)
    margin = _MARGIN * (high - low)
    return (
        np.maximum(low - margin, np.where(low >= 0, 0.8 * low, -np.inf)),
        np.minimum(high + margin, np.where(high <= 0, 0.8 * high, np.inf)),
    )


def _scaling(x: Array) -> Array:
    """(2d, 2): the slope and offset that take each input to a size of one, and to a standard score."""
    mean, sd = mean_and_spread(x)
    sd[sd == 0] = 1
    return np.column_stack([1 / np.hypot(mean, sd), 0 * mean, 1 / sd, -mean / sd]).reshape(-1, 2)


def _input_odds(rows: Rows) -> Array:
    """Half spread evenly and half by correlation with the target, which matters among hundreds of inputs."""
    strength = (rows.terminals[1::2] @ rows.y / len(rows.y)) ** 2 + 1e-9
    return 0.5 / len(strength) + 0.5 * strength / strength.sum()
