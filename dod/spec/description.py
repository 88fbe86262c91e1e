"""The study's description: one structure for a TOML file, a dict and a JSON body."""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator
from pydantic_core import from_json

from dod.errors import InputError, LimitError
from dod.spec.factor import LARGEST, Factor
from dod.spec.formula import parse
from dod.spec.mechanism import Mechanism
from dod.spec.names import check_folder_name, check_label
from dod.spec.region import Region
from dod.spec.section import Section, one_or_more, validated

MAX_COLUMNS = 200  # factors, counting each knot of a profile
MAX_PROFILES = 10
MAX_RESPONSES = 1000
MAX_FORMULAS = 200
MAX_GOAL_LENGTH = 100_000  # characters, in all its formulas
MAX_SAMPLES = 100_000
MAX_RUNS = 100_000
MAX_FILE_BYTES = 10_000_000
RESERVED = ("time", "run")
# A key such as a.b.c with 50 parts. The time and memory that tomllib takes grow with their square.
_DEEP_KEY = re.compile(rb"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){50}""")


Name = Annotated[str, AfterValidator(check_label)]
Formulas = Annotated[list[str], Field(max_length=MAX_FORMULAS), BeforeValidator(one_or_more)]


class Time(Section):
    end: float = Field(gt=0, le=LARGEST)
    unit: str = Field("", max_length=100)
    samples: int | list[float] = Field(20, description="How many samples a run gets, or their times.")

    @field_validator("samples")
    @classmethod
    def _some_samples(cls, samples: int | list[float]) -> int | list[float]:
        count = samples if isinstance(samples, int) else len(samples)
        if not 1 <= count <= MAX_SAMPLES:
            raise (InputError if count < 1 else LimitError)(f"a run takes 1 to {MAX_SAMPLES:,} samples")
        return samples if isinstance(samples, int) else sorted(set(samples))

    @model_validator(mode="after")
    def _samples_in_time(self) -> Self:
        if isinstance(self.samples, list) and (self.samples[0] < 0 or self.samples[-1] > self.end):
            raise InputError(f"the times in `samples` must lie between 0 and the end, {self.end:g}")
        return self


class Response(Section):
    """Predictions stay between `low` and `high`. Measurements need not, since noise can cross a bound."""

    unit: str = Field("", max_length=100)
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise InputError(f"low ({self.low:g}) must be below high ({self.high:g})")
        return self


class Goal(Section):
    """Formulas of features of the curves, such as `product(10)` or `max(impurity) <= 0.02`."""

    maximize: Formulas = []
    minimize: Formulas = []
    subject_to: Formulas = []

    @property
    def formulas(self) -> list[str]:
        return [*self.maximize, *self.minimize, *self.subject_to]

    @model_validator(mode="after")
    def _not_too_long(self) -> Self:
        if sum(map(len, self.formulas)) > MAX_GOAL_LENGTH:
            raise LimitError(f"its formulas may have {MAX_GOAL_LENGTH:,} characters in all")
        return self


class Stop(Section):
    accuracy: float = Field(0.05, gt=0, description="The curve error at which to stop.")
    max_runs: int | None = Field(None, ge=1)


class Design(Section):
    """The runs that come before any model, and the rule for those after."""

    start: Literal[
        "space-filling",
        "latin-hypercube",
        "sobol",
        "factorial",
        "fractional",
        "central-composite",
        "face-centred",
        "box-behnken",
    ] = "space-filling"
    size: int | None = Field(None, ge=1, le=MAX_RUNS)
    criterion: Literal["integrated", "largest", "edge"] | None = None


class ModelSettings(Section):
    kind: Literal["auto", "fpca", "clock", "drsm", "quadratic", "hybrid", "published"] = "auto"
    transform: Literal["auto", "none", "sqrt", "log"] = "auto"
    variance: float = Field(0.9999, gt=0, le=1, description="The share of variance that FPCA keeps.")
    kernel: Literal["matern52", "matern32", "gaussian"] = "matern52"
    trend: Literal["constant", "linear", "quadratic"] = "constant"
    surrogate: Literal["kriging", "polynomial", "rbf", "rbf-network", "bpnn", "svr", "gep"] = "kriging"
    drsm: Literal["auto", "plain", "exponential", "nonnegative", "lasso"] = "auto"


class Spec(Section):
    """What a study varies, what it measures, and what it is for."""

    name: Annotated[str, AfterValidator(check_folder_name)]
    seed: int = Field(0, ge=0, lt=2**63)
    constraints: Formulas = []
    time: Time
    factors: dict[Name, Factor] = Field(min_length=1, max_length=MAX_COLUMNS)
    responses: dict[Name, Response] = Field(min_length=1, max_length=MAX_RESPONSES)
    goal: Goal | None = None
    stop: Stop = Stop()
    design: Design = Design()
    model: ModelSettings = ModelSettings()
    mechanism: Mechanism | None = None

    @cached_property
    def region(self) -> Region:
        return Region(self.factors, self.constraints, self.time.end)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        vars(copy).pop("region", None)  # it belongs to the factors from before the update
        return copy

    @field_validator("responses", mode="before")
    @classmethod
    def _names_alone(cls, given: Any) -> Any:
        names_alone = isinstance(given, list) and all(isinstance(name, str) for name in given)
        return {name: {} for name in given} if names_alone else given

    @field_validator("goal")
    @classmethod
    def _empty_is_none(cls, goal: Goal | None) -> Goal | None:
        return None if goal == Goal() else goal

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in (*self.factors, *self.responses):
            if name in RESERVED:
                raise InputError(f"the name {name!r} is reserved for a column of every table; choose another")
            if name in self.factors and name in self.responses:
                raise InputError(f"{name!r} is both a factor and a response; rename one, such as '{name}0'")
        if (columns := sum(factor.width for factor in self.factors.values())) > MAX_COLUMNS:
            raise LimitError(f"the factors and their knots number {columns}; the limit is {MAX_COLUMNS}")
        if sum(bool(factor.profile) for factor in self.factors.values()) > MAX_PROFILES:
            raise LimitError(f"at most {MAX_PROFILES} factors may have a profile")
        if self.model.kind == "hybrid" and self.mechanism is None:
            raise InputError("model.kind 'hybrid' needs a [mechanism]")
        for text in self.goal.formulas if self.goal else ():
            parse(text, [*self.factors, *self.responses])
        if self.constraints or self.region.profiles:
            self.region.sample(1, np.random.default_rng(0))  # refuses a region with nothing in it
        return self


def load_spec(source: Spec | Mapping[str, Any] | str | os.PathLike[str]) -> Spec:
    """The checked spec, from a dict or from the path of a TOML or JSON file."""
    if isinstance(source, Spec):
        return source
    if isinstance(source, str | os.PathLike):
        return validated(Spec, read_settings(source), f"The study file {source}")
    return validated(Spec, source, "The study")


def read_settings(path: str | os.PathLike[str]) -> Any:
    """The contents of a TOML file, or of a JSON file if its name ends in .json."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path!s:.300}: {error.strerror}.") from error
    if len(content) > MAX_FILE_BYTES:
        raise LimitError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    if _DEEP_KEY.search(content):
        raise LimitError(f"{path} has a key of more than 50 parts. No setting is nested so deep.")
    try:
        text = content.decode("utf-8-sig")
        return from_json(text) if Path(path).suffix.lower() == ".json" else tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it with that encoding.") from error
    except (ValueError, RecursionError) as error:
        # Quoted, the line shows what an editor hides, such as a no-break space from a web page.
        where = re.search(r"at line (\d+)", str(error))
        lines = text.split("\n")[int(where[1]) - 1 :] if where else []
        quoted = f" The line is {lines[0].rstrip()!r:.120}." if lines else ""
        raise InputError(f"Cannot read {path}: {error}.{quoted}") from error
