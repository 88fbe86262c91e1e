"""Soft sensors: lab values now, and final quality ahead of time, from process logs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dod.sensors.live import LiveSensor
    from dod.sensors.resin_plant import simulate_plant
    from dod.sensors.sensor import SoftSensor

_MODULES = {"LiveSensor": "live", "SoftSensor": "sensor", "simulate_plant": "resin_plant"}

__all__ = ["LiveSensor", "SoftSensor", "simulate_plant"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: a server that only lists its sensors must not wait for pandas and scikit-learn.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
