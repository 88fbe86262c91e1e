"""From a `[mechanism]` table to its differential equations."""

import math
from collections.abc import Iterable

from dod.errors import InputError, LimitError
from dod.kinetics.equations import Equation, read_equation
from dod.kinetics.mass_action import Direction, arrhenius_warmth, mass_action, name_constants
from dod.kinetics.scope import Scope
from dod.kinetics.system import MAX_STATES, Jump, System
from dod.kinetics.terms import TIME, Term, Value, Varies, less, maximum, select
from dod.spec import Spec
from dod.spec.mechanism import Dose, Mechanism
from dod.spec.names import unknown

MAX_CHARACTERS, MAX_PARAMETERS, MAX_DEFINITIONS, MAX_POINTS = 500_000, 10_000, 2000, 2000


def build_system(mechanism: Mechanism, study: Spec | None) -> System:
    _check_size(mechanism)
    names = {*mechanism.initial, *(study.responses if study else ())}
    equations = [read_equation(reaction.equation, names) for reaction in mechanism.reactions]
    reacting = dict.fromkeys(name for equation in equations for name in equation.species)
    species = list(reacting | dict.fromkeys(_added(mechanism)))
    if len(species) > MAX_STATES:
        raise LimitError(f"The mechanism has {len(species):,} species; the limit is {MAX_STATES:,}.")
    scope = Scope(mechanism, species, study)
    pairs = zip(mechanism.reactions, equations, strict=True)
    # All constants get their names before any formula is read, so that any formula may use them.
    directions = [name_constants(scope, number, *pair) for number, pair in enumerate(pairs, 1)]

    filled = scope.fixed(mechanism.volume)
    filled = select(less(0.0, filled), filled, math.nan)
    volume = Term(Varies.FREELY)
    scope.volume = volume if mechanism.feeds or mechanism.doses else filled
    rates = _reaction_rates(scope, equations, directions)
    if scope.volume is volume:
        _add_feeds(scope, rates, volume)

    jumps = [_dose(scope, dose) for dose in mechanism.doses]
    defined = {name: scope.named(name) for name in (*mechanism.definitions, *mechanism.profiles)}
    _check_names(scope, reacting)
    initial = [scope.named(name, at_start=True) for name in species] + [filled] * (volume in rates)
    return System(
        states=list(rates),
        initial=initial,
        rates=list(rates.values()),
        outputs={"volume": scope.volume, **scope.states, **defined},
        shown=species,
        inputs=scope.inputs,
        defaults=scope.defaults,
        jumps=jumps,
        unknowns=scope.unknowns,
        never_negative=scope.never_negative,
    )


def _check_size(mechanism: Mechanism) -> None:
    sizes = {
        "parameters": (len(mechanism.parameters), MAX_PARAMETERS),
        "definitions": (len(mechanism.definitions), MAX_DEFINITIONS),
        "points in its profiles": (sum(len(p.time) for p in mechanism.profiles.values()), MAX_POINTS),
        "characters": (len(mechanism.model_dump_json(exclude_defaults=True)), MAX_CHARACTERS),
    }
    for what, (size, most) in sizes.items():
        if size > most:
            raise LimitError(f"The mechanism has {size:,} {what}; the limit is {most:,}.")


def _added(mechanism: Mechanism) -> list[str]:
    fed = [name for feed in mechanism.feeds for name in feed.concentrations]
    return [*mechanism.initial, *fed, *(name for dose in mechanism.doses for name in dose.amounts)]


def _check_names(scope: Scope, reacting: Iterable[str]) -> None:
    """A misspelt name would otherwise leave a species at zero, or a response without its mechanism."""
    responses = list(scope.study.responses) if scope.study else []
    if idle := [name for name in scope.states if name not in {*reacting, *scope.read, *responses}]:
        raise InputError(
            f"The mechanism adds the {unknown('species', idle[0], reacting)} "
            f"(If it is inert, give it the equation '{idle[0]} -> {idle[0]}' with k = 0.)"
        )
    if responses and not set(responses) & {*scope.states, *scope.mechanism.definitions}:
        raise InputError(
            "No response has the name of a species, so the mechanism cannot be compared with the runs. "
            f"Rename one, or give {responses[0]!r} a formula under `definitions`."
        )


def _reaction_rates(
    scope: Scope, equations: list[Equation], directions: list[list[Direction]]
) -> dict[Term, Value]:
    rates: dict[Term, Value] = dict.fromkeys(scope.states.values(), 0.0)
    warmth = arrhenius_warmth(scope)
    for reaction, equation, ways in zip(scope.mechanism.reactions, equations, directions, strict=True):
        rate = mass_action(scope, ways, warmth) if reaction.rate is None else scope.changing(reaction.rate)
        for name, amount in equation.change.items():
            rates[scope.states[name]] += amount * rate
    return rates


def _add_feeds(scope: Scope, rates: dict[Term, Value], volume: Term) -> None:
    inflow: Value = 0.0
    for feed in scope.mechanism.feeds:
        flow = scope.changing(feed.rate)
        if feed.start != 0:
            flow = select(less(TIME, scope.fixed(feed.start)), 0.0, flow)
        if feed.stop is not None:
            flow = select(less(TIME, scope.fixed(feed.stop)), flow, 0.0)
        inflow += flow
        for name, concentration in feed.concentrations.items():
            rates[scope.states[name]] += flow * scope.changing(concentration) / volume
    dilution = -inflow / volume
    for state in scope.states.values():
        rates[state] += dilution * state
    rates[volume] = inflow


def _dose(scope: Scope, dose: Dose) -> Jump:
    before = scope.volume
    after = before + scope.changing(dose.volume)
    added = {name: scope.changing(amount) for name, amount in dose.amounts.items()}
    mixed = [(state * before + added.get(name, 0.0)) / after for name, state in scope.states.items()]
    return Jump(maximum(scope.fixed(dose.time), 0.0), [*mixed, after])
