"""The study's description: factors, constraints, goal, formulas.

description.py  the Spec and its tables, with factor.py and mechanism.py; each table is a section.py
region.py       the conditions that may be tried, as points in the unit cube, spread by halton.py
constraints.py  which points are feasible; polytope.py solves the linear limits
profiles.py     factors that vary over time
formula.py      the one parser of formulas; levels.py lets them name a factor's levels
names.py        which names are allowed, and what to say about an unknown one
"""

from dod.spec.description import Design, Goal, ModelSettings, Response, Spec, Stop, Time, load_spec
from dod.spec.factor import Factor
from dod.spec.region import Region

__all__ = [
    "Design",
    "Factor",
    "Goal",
    "ModelSettings",
    "Region",
    "Response",
    "Spec",
    "Stop",
    "Time",
    "load_spec",
]
