"""From an SBML model to its differential equations.

In SBML's formulas a species stands for its concentration, or for its amount if it "has only substance units".
Reactions change amounts. Our states are amounts over the compartment's starting size, so that tolerances mean
the same in a cell as in a tank.
"""

import math
from typing import Any

from dod.errors import InputError, LimitError
from dod.kinetics.sbml.document import open_document
from dod.kinetics.sbml.mathml import MathReader
from dod.kinetics.system import MAX_STATES, System, unless_given
from dod.kinetics.terms import TIME, Term, Value, Varies, divide


def read_model(text: str) -> System:
    document = open_document(text)  # which owns the model's memory, so it must outlive the reading
    try:
        return _Reader(document.getModel()).system()
    except RecursionError:
        raise LimitError(
            "The SBML model's rules or functions refer to each other too deeply, or in a circle."
        ) from None


def _by_id(items: Any) -> dict[str, Any]:
    return {item.getId(): item for item in items if item.isSetId()}


class _Reader:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.math = MathReader(_by_id(model.getListOfFunctionDefinitions()))
        self.species = _by_id(model.getListOfSpecies())
        self.compartments = _by_id(model.getListOfCompartments())
        self.parameters = _by_id(model.getListOfParameters())
        self.reactions = _by_id(model.getListOfReactions())
        self.participants = [
            (name, sign, reference)
            for name, reaction in self.reactions.items()
            for sign, side in ((-1.0, reaction.getListOfReactants()), (1.0, reaction.getListOfProducts()))
            for reference in side
        ]
        self.references = _by_id(reference for _, _, reference in self.participants)
        self.assigned = {r.getVariable(): r.getMath() for r in model.getListOfRules() if r.isAssignment()}
        self.driven = {r.getVariable(): r.getMath() for r in model.getListOfRules() if r.isRate()}
        self.starts = {a.getSymbol(): a.getMath() for a in model.getListOfInitialAssignments()}
        self.reacting = [
            name
            for name, species in self.species.items()
            if not (
                species.getConstant() or species.getBoundaryCondition() or name in self.assigned | self.driven
            )
        ]
        self.states = {name: Term(Varies.FREELY) for name in (*self.reacting, *self.driven)}
        self.inputs: dict[str, list[Term]] = {}
        self.defaults: dict[str, float] = {}
        self._known: dict[tuple[str, bool], Value] = {}

    def system(self) -> System:
        if len(self.states) > MAX_STATES:
            raise LimitError(f"The SBML model has over {MAX_STATES:,} changing species and rate rules.")
        rates = self._reaction_rates() | {
            name: self._formula(rule, False) for name, rule in self.driven.items()
        }
        initial = [self._concentration(name, True) for name in self.reacting]
        initial += [self._symbol(name, True) for name in self.driven]
        outputs = {name: self._concentration(name, False) for name in self.species}
        settled = [
            name
            for name, p in self.parameters.items()
            if p.isSetValue() or name in self.assigned | self.starts
        ]
        outputs |= {
            name: self._symbol(name, False) for name in (*self.compartments, *settled, *self.reactions)
        }
        if not (shown := list(self.species or outputs)):
            raise InputError("The SBML model is empty: it has no species, parameters or compartments.")
        if not self.states:  # rules alone: the solver still needs something to step
            return System([Term(Varies.FREELY)], [0.0], [0.0], outputs, shown, self.inputs, self.defaults)
        states = list(self.states.values())
        return System(states, initial, list(rates.values()), outputs, shown, self.inputs, self.defaults)

    def _reaction_rates(self) -> dict[str, Value]:
        made: dict[str, Value] = dict.fromkeys(self.reacting, 0.0)
        for reaction, sign, reference in self.participants:
            if (name := reference.getSpecies()) in made:
                made[name] += sign * self._stoichiometry(reference) * self._symbol(reaction, False)
            elif name not in self.species:
                raise InputError(f"The SBML reaction {reaction!r} uses {name!r}, which is not a species.")
        for name in made:
            if factor := self.species[name].getConversionFactor() or self.model.getConversionFactor():
                made[name] *= self._symbol(factor, False)
        return {name: divide(rate, self._size(name, True)) for name, rate in made.items()}

    def _stoichiometry(self, reference: Any) -> Value:
        if reference.isSetStoichiometryMath():
            return self._formula(reference.getStoichiometryMath().getMath(), False)
        if reference.isSetId():
            return self._symbol(reference.getId(), False)
        if math.isnan(reference.getStoichiometry()):
            raise InputError(f"The SBML model gives {reference.getSpecies()!r} no stoichiometry; set one.")
        return reference.getStoichiometry()

    def _formula(self, node: Any, at_start: bool, local: dict[str, Value] | None = None) -> Value:
        def look_up(name: str) -> Value:
            return local[name] if local and name in local else self._symbol(name, at_start)

        return self.math.read(node, look_up, 0.0 if at_start else TIME)

    def _symbol(self, name: str, at_start: bool) -> Value:
        if (name, at_start) not in self._known:
            self._known[name, at_start] = self._look_up(name, at_start)
        return self._known[name, at_start]

    def _look_up(self, name: str, at_start: bool) -> Value:
        if name in self.assigned:
            return self._formula(self.assigned[name], at_start)
        if name in self.reactions:
            law = self.reactions[name].getKineticLaw()
            own = map(law.getParameter, range(law.getNumParameters()))
            local = {p.getId(): self._input(f"{name}.{p.getId()}", p.isSetValue(), p.getValue()) for p in own}
            return self._formula(law.getMath(), at_start, local)
        if at_start:
            return self._formula(self.starts[name], True) if name in self.starts else self._declared(name)
        if name in self.driven:
            return self.states[name]
        if name in self.species:
            return self._as_symbol(name, self._concentration(name, False), False)
        return self._symbol(name, True)

    def _declared(self, name: str) -> Value:
        """The value written on the thing itself, which a run may replace."""
        if name in self.parameters:
            return self._input(name, self.parameters[name].isSetValue(), self.parameters[name].getValue())
        if name in self.references:
            amount = self.references[name].getStoichiometry()
            return self._input(name, not math.isnan(amount), amount)
        if compartment := self.compartments.get(name):
            pointlike = compartment.getSpatialDimensionsAsDouble() == 0
            return 1.0 if pointlike else self._input(name, compartment.isSetSize(), compartment.getSize())
        if not (species := self.species.get(name)):
            raise InputError(f"The SBML model uses {name!r}, but does not define it.")
        if species.isSetInitialAmount():
            usual = divide(species.getInitialAmount(), self._size(name, True))
            concentration = unless_given(self._input(name, True, math.inf), usual)
        else:
            concentration = self._input(
                name, species.isSetInitialConcentration(), species.getInitialConcentration()
            )
        return self._as_symbol(name, concentration, True)

    def _input(self, name: str, has_value: bool, value: float) -> Value:
        if has_value:
            self.defaults[name] = value
        return self.inputs.setdefault(name, [Term(Varies.NEVER)])[0]

    def _size(self, species: str, at_start: bool) -> Value:
        return self._symbol(self.species[species].getCompartment(), at_start)

    def _as_symbol(self, name: str, concentration: Value, at_start: bool) -> Value:
        as_amount = self.species[name].getHasOnlySubstanceUnits()
        return concentration * self._size(name, at_start) if as_amount else concentration

    def _concentration(self, name: str, at_start: bool) -> Value:
        if at_start or name in self.assigned or name in self.driven:
            as_amount = self.species[name].getHasOnlySubstanceUnits()
            return divide(self._symbol(name, at_start), self._size(name, at_start) if as_amount else 1.0)
        undiluted = self.states.get(name) or self._concentration(name, True)
        first, present = self._size(name, True), self._size(name, False)
        return undiluted if first is present else undiluted * divide(first, present)
