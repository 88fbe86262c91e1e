"""From a `[mechanism]` table to its differential equations."""

import math
from collections.abc import Iterable, Mapping

from dod.errors import InputError, LimitError
from dod.kinetics.equations import Equation, read_equation
from dod.kinetics.scope import Scope, Setting
from dod.kinetics.system import MAX_STATES, Jump, Role, System
from dod.kinetics.terms import TIME, Term, Value, Varies, divide, exp, less, maximum, power, product, select
from dod.spec.mechanism import Amount, Dose, Mechanism, Reaction, Unknown
from dod.spec.names import unknown

GAS_CONSTANT = 8.314462618e-3  # kJ/(mol K)
ZERO_CELSIUS = 273.15
ROOM_KELVIN = 298.15

Constant = Term | Amount  # an input, or what the user wrote if that is a formula


def build_system(mechanism: Mechanism, setting: Setting | None) -> System:
    names = {*mechanism.initial, *(setting.responses if setting else ())}
    equations = [read_equation(reaction.equation, names) for reaction in mechanism.reactions]
    reacting = dict.fromkeys(name for equation in equations for name in equation.species)
    species = list(reacting | dict.fromkeys(_added(mechanism)))
    if len(species) > MAX_STATES:
        raise LimitError(f"The mechanism has {len(species):,} species; the limit is {MAX_STATES:,}.")
    scope = Scope(mechanism, species, setting)
    pairs = list(zip(mechanism.reactions, equations, strict=True))
    constants = [_constants(scope, number, *pair) for number, pair in enumerate(pairs, 1)]

    filled = scope.fixed(mechanism.volume)
    filled = select(less(0.0, filled), filled, math.nan)
    volume = Term(Varies.FREELY)
    scope.volume = volume if mechanism.feeds or mechanism.doses else filled
    rates: dict[Term, Value] = dict.fromkeys(scope.states.values(), 0.0)
    warmth = _warmth(scope)
    for (reaction, equation), given in zip(pairs, constants, strict=True):
        rate = (
            _mass_action(scope, equation, given, warmth)
            if reaction.rate is None
            else scope.changing(reaction.rate)
        )
        for name, amount in equation.change.items():
            rates[scope.states[name]] += amount * rate
    if scope.volume is volume:
        _add_feeds(scope, rates, volume)

    jumps = [_dose(scope, dose) for dose in mechanism.doses]
    defined = {name: scope.named(name) for name in (*mechanism.definitions, *mechanism.profiles)}
    _check_names(scope, reacting)
    initial = [scope.named(name, at_start=True) for name in species] + [filled] * (volume in rates)
    outputs = {"volume": scope.volume, **scope.states, **defined}
    return System(
        list(rates),
        initial,
        list(rates.values()),
        outputs,
        species,
        scope.inputs,
        scope.defaults,
        jumps,
        scope.unknowns,
    )


def _added(mechanism: Mechanism) -> list[str]:
    fed = [name for feed in mechanism.feeds for name in feed.concentrations]
    return [*mechanism.initial, *fed, *(name for dose in mechanism.doses for name in dose.amounts)]


def _check_names(scope: Scope, reacting: Iterable[str]) -> None:
    """A misspelt name would otherwise leave a species at zero, or a response without its mechanism."""
    responses = scope.setting.responses if scope.setting else []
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


def _constants(
    scope: Scope, number: int, reaction: Reaction, equation: Equation
) -> list[tuple[Constant, Constant]]:
    """k and Ea of each direction. Numbers and unknowns become inputs, named k1, Ea1, k1_reverse and so on."""
    if not equation.reversible and (reaction.k_reverse, reaction.Ea_reverse) != (None, None):
        raise InputError(
            f"{reaction.equation!r} has a reverse constant, but runs one way; write it with <=>."
        )
    if reaction.rate is not None:
        return []
    heated = scope.mechanism.temperature is not None
    directions = [("", reaction.k, reaction.Ea, equation.reactants)]
    if equation.reversible:
        directions.append(("_reverse", reaction.k_reverse, reaction.Ea_reverse, equation.products))

    def constant(name: str, given: Amount | Unknown, role: Role, order: float = 1.0) -> Constant:
        return given if isinstance(given, str) else scope.add_input(scope.free_name(name), given, role, order)

    constants = []
    for suffix, k, energy, reactants in directions:
        k = Unknown() if k is None else k
        if energy is None and isinstance(k, Unknown):
            energy = Unknown()
        if heated and energy is not None and not isinstance(k, Unknown):
            _require_reference(scope.mechanism, reaction)
        k_input = constant(f"k{number}{suffix}", k, "rate", sum(reactants.values()))
        if heated and energy is not None:
            constants.append((k_input, constant(f"Ea{number}{suffix}", energy, "energy")))
        else:
            constants.append((k_input, 0.0))
    return constants


def _require_reference(mechanism: Mechanism, reaction: Reaction) -> None:
    if mechanism.reference_temperature is None:
        raise InputError(
            f"{reaction.equation!r} has k and Ea, so the mechanism needs the `reference_temperature` of that k."
        )


def _warmth(scope: Scope) -> Value:
    """What an activation energy is multiplied by to give the logarithm of Arrhenius's factor."""
    mechanism = scope.mechanism
    if mechanism.temperature is None:
        return 0.0
    factor = scope.factors.get(str(mechanism.temperature))
    in_kelvin = factor is not None and factor.unit.strip().casefold() in ("k", "°k", "degk", "kelvin")
    zero = 0.0 if (mechanism.temperature_unit or ("K" if in_kelvin else "degC")) == "K" else ZERO_CELSIUS
    middle = sum(factor.bounds) / 2 + zero if factor else ROOM_KELVIN
    reference = middle if mechanism.reference_temperature is None else mechanism.reference_temperature + zero
    if reference <= 0 or (factor and not middle / 2 < reference < middle * 1.7):
        raise InputError(
            f"The reference_temperature, {mechanism.reference_temperature}, is far from any run's temperature. "
            f"Give it in the same unit, {'degC' if zero else 'K'}."
        )
    return (1 / reference - divide(1.0, scope.changing(mechanism.temperature) + zero)) / GAS_CONSTANT


def _mass_action(
    scope: Scope, equation: Equation, constants: list[tuple[Constant, Constant]], warmth: Value
) -> Value:
    rate: Value = 0.0
    sides = [(1.0, equation.reactants), (-1.0, equation.products)]
    for pair, (sign, orders) in zip(constants, sides, strict=False):
        k, energy = (given if isinstance(given, Term) else scope.changing(given) for given in pair)
        rate += product([sign * k * exp(energy * warmth), *_powers(scope.states, orders)])
    return rate


def _powers(states: Mapping[str, Term], orders: Mapping[str, float]) -> Iterable[Value]:
    for name, order in orders.items():
        yield power(maximum(states[name], 0.0) if order % 1 else states[name], order)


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
    return Jump(scope.fixed(dose.time), [*mixed, after])
