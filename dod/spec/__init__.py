"""The study's description: factors, constraints, goal, formulas."""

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
