"""Mass-action rates, with Arrhenius's law for their constants."""

from typing import NamedTuple

from dod.errors import InputError
from dod.kinetics.equations import Equation
from dod.kinetics.scope import Scope
from dod.kinetics.system import Role
from dod.kinetics.terms import Term, Value, divide, exp, maximum, power
from dod.spec.mechanism import Amount, Reaction, Unknown

GAS_CONSTANT = 8.314462618e-3  # kJ/(mol K)
ZERO_CELSIUS = 273.15
ROOM_KELVIN = 298.15


class Direction(NamedTuple):
    sign: float
    orders: dict[str, float]
    k: Term | Amount  # an input, or else the user's formula
    energy: Term | Amount


def name_constants(scope: Scope, number: int, reaction: Reaction, equation: Equation) -> list[Direction]:
    """Numbers and unknowns become inputs, named k1, Ea1, k1_reverse and so on."""
    if not equation.reversible and (reaction.k_reverse, reaction.Ea_reverse) != (None, None):
        raise InputError(
            f"{reaction.equation!r} has a reverse constant, but runs one way; write it with <=>."
        )
    if reaction.rate is not None:
        return []
    ways = [(1.0, equation.reactants, reaction.k, reaction.Ea)]
    if equation.reversible:
        ways.append((-1.0, equation.products, reaction.k_reverse, reaction.Ea_reverse))
    return [_direction(scope, number, reaction.equation, *way) for way in ways]


def mass_action(scope: Scope, directions: list[Direction], warmth: Value) -> Value:
    net: Value = 0.0
    for sign, orders, *constants in directions:
        k, energy = (given if isinstance(given, Term) else scope.changing(given) for given in constants)
        rate = sign * k * exp(energy * warmth)
        for name, order in orders.items():
            rate *= power(maximum(scope.states[name], 0.0) if order % 1 else scope.states[name], order)
        net += rate
    return net


def arrhenius_warmth(scope: Scope) -> Value:
    """What an activation energy is multiplied by, to give the logarithm of Arrhenius's factor."""
    if scope.mechanism.temperature is None:
        return 0.0
    zero, reference = _temperature_scale(scope)
    kelvin = maximum(scope.changing(scope.mechanism.temperature) + zero, 0.0)
    return (1 / reference - divide(1.0, kelvin)) / GAS_CONSTANT


def _direction(
    scope: Scope,
    number: int,
    equation: str,
    sign: float,
    orders: dict[str, float],
    k: Amount | Unknown | None,
    energy: Amount | Unknown | None,
) -> Direction:
    suffix, words = ("", equation) if sign > 0 else ("_reverse", f"{equation}, backwards")

    def constant(symbol: str, given: Amount | Unknown, meaning: str, role: Role) -> Term | Amount:
        if isinstance(given, str):
            return given
        return scope.add_input(scope.free_name(f"{symbol}{number}{suffix}"), given, meaning, role)

    k = Unknown() if k is None else k
    if energy is None and isinstance(k, Unknown):
        energy = Unknown()
    if scope.mechanism.temperature is None or energy is None:
        return Direction(sign, orders, constant("k", k, words, "rate"), 0.0)
    if scope.mechanism.reference_temperature is None and not isinstance(k, Unknown):
        raise InputError(
            f"{equation!r} has k and Ea, so the mechanism needs the `reference_temperature` of that k."
        )
    zero, reference = _temperature_scale(scope)
    at_reference = f"{words}, at {reference - zero:g} {'degC' if zero else 'K'}"
    return Direction(
        sign,
        orders,
        constant("k", k, at_reference, "rate"),
        constant("Ea", energy, f"{words}, in kJ/mol", "energy"),
    )


def _temperature_scale(scope: Scope) -> tuple[float, float]:
    """In kelvin: the zero of the temperature's unit, and the reference (by default the factor's middle)."""
    mechanism = scope.mechanism
    factor = scope.factors.get(str(mechanism.temperature))
    in_kelvin = factor is not None and factor.unit.strip().casefold() in ("k", "°k", "degk", "kelvin")
    zero = 0.0 if (mechanism.temperature_unit or ("K" if in_kelvin else "degC")) == "K" else ZERO_CELSIUS
    middle = sum(factor.bounds) / 2 + zero if factor else ROOM_KELVIN
    reference = middle if mechanism.reference_temperature is None else mechanism.reference_temperature + zero
    if reference <= 0 or (factor and not middle / 2 < reference < middle * 1.7):
        raise InputError(
            f"The reference_temperature, {mechanism.reference_temperature}, is far from any run's. "
            f"Give it in the same unit, {'degC' if zero else 'K'}."
        )
    return zero, reference
