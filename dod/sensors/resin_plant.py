"""A simulated polyester resin plant. Nothing here is measured, and the constants are plausible, not fitted.

Acid and hydroxyl groups esterify reversibly, catalysed by the acid itself (third order, after Flory). Water
leaves faster under vacuum, nitrogen and stirring, and takes some glycol with it. Chain length follows from
the end groups that are left, and viscosity from chain length. No tag shows what differs between batches:
catalyst activity, the true glycol excess, water in the raw materials, branching, fouling and sensor offsets.
Amounts are in mol per kg of charge, temperatures in degC, pressures in mbar and times in hours.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dod.arrays import Array

LONGEST = 70.0
ACID = 7.4  # acid groups at the start; the acid number is 56.1 times what is left

STEPS = ("melt", "hold", "esterify", "first vacuum", "add glycol", "deep vacuum", "cool")
SETPOINTS = {  # in each step
    "reactor_temp_sp": (150, 165, 205, 212, 200, 220, 170),
    "oil_temp_limit_sp": (230, 230, 260, 260, 260, 270, 200),
    "pressure_sp": (1013, 1013, 1013, 550, 1013, 150, 1013),
    "agitator_speed_sp": (25, 45, 60, 60, 60, 45, 30),
    "nitrogen_flow_sp": (4, 4, 8, 3, 6, 2, 6),
    "column_top_temp_sp": (100, 100, 101, 86, 101, 60, 60),
    "reflux_ratio_sp": (2, 2, 1.5, 0.5, 1.5, 0, 0),
    "glycol_feed_sp": (0, 0, 0, 0, 40, 0, 0),
    "condenser_temp_sp": (30, 30, 30, 25, 30, 20, 25),
    "oil_flow_sp": (42,) * 7,
    "high_pressure_trip_sp": (1500,) * 7,
}
# As operators go by hand.
STEP_HOURS = ((2.5, 3.5), (1, 2.5), (10, 17), (9, 16), (0.3, 1.5), (14, 28), (1, 2))


class PlantData(NamedTuple):
    logs: pd.DataFrame  # batch, time (h), step and 34 tags
    labs: pd.DataFrame  # batch, time (h) at which the sample was taken, acid_number, viscosity


def simulate_plant(batches: int = 33, seconds: float = 30, seed: int = 0) -> PlantData:
    """Logs every `seconds` (at most 600), and 15 to 20 lab values a batch from hour 8 to 10 onwards."""
    rng = np.random.default_rng(seed)
    times = np.arange(0, LONGEST * 3600 + 1, seconds) / 3600
    ends = np.cumsum([rng.uniform(low, high, batches) for low, high in STEP_HOURS], axis=0)
    ends *= rng.uniform(40, LONGEST, batches) / ends[-1]
    steps = np.minimum((times[:, None, None] >= ends).sum(axis=1), len(STEPS) - 1)
    setpoints = _setpoints(steps, rng)
    states = _react(setpoints, seconds / 3600, rng)
    tags = _instruments(states, setpoints, times, rng) | setpoints
    logs, labs = [], []
    for index, end in enumerate(ends[-1]):
        name, running = f"B{index + 1:02}", times <= end
        log = pd.DataFrame({tag: values[running, index].round(3) for tag, values in tags.items()})
        log.insert(0, "step", np.take(STEPS, steps[running, index]))
        log.insert(0, "time (h)", times[running].round(6))
        log.insert(0, "batch", name)
        logs.append(_with_gaps(log, rng))
        labs.append(_lab_values(name, times[running], states, index, rng))
    return PlantData(pd.concat(logs, ignore_index=True), pd.concat(labs, ignore_index=True))


def _setpoints(steps: Array, rng: np.random.Generator) -> dict[str, Array]:
    """(times, batches) each. Operators trim temperature, vacuum and stirring from step to step."""
    setpoints = {name: np.array(values, dtype=float)[steps] for name, values in SETPOINTS.items()}

    def trim(size: int) -> Array:
        return np.take_along_axis(rng.integers(-size, size + 1, (len(STEPS), steps.shape[1])), steps, axis=0)

    setpoints["reactor_temp_sp"] += trim(4)
    setpoints["agitator_speed_sp"] += 5 * trim(1)
    setpoints["pressure_sp"] += 25 * trim(2) * (setpoints["pressure_sp"] < 1000)
    return setpoints


def _react(setpoints: dict[str, Array], hours: float, rng: np.random.Generator) -> dict[str, Array]:
    """The true course of every batch, (times, batches) each, in steps of `hours`."""
    count, batches = setpoints["pressure_sp"].shape
    catalyst, branching, heating = rng.lognormal(0, [[0.12], [0.05], [0.1]], (3, batches))
    charge = rng.normal(12_000, 250, batches)
    acid, hydroxyl = np.full(batches, ACID), ACID * rng.normal(1.075, 0.006, batches)
    water, temp, pressure = (
        rng.uniform(0.05, 0.3, batches),
        rng.normal(60, 8, batches),
        np.full(batches, 1013.0),
    )
    lost, viscosity, rows = np.zeros(batches), np.zeros(batches), []
    for now in range(count):
        wanted = {name: values[now] for name, values in setpoints.items()}
        warming = np.clip(2 * (wanted["reactor_temp_sp"] - temp), -30, 35 * heating)
        temp = temp + warming * hours
        pressure = pressure + (wanted["pressure_sp"] - pressure) * -np.expm1(-hours / 0.4)
        coldness = 1 / (temp + 273.15) - 1 / 483.15
        constant = 0.11 * catalyst * np.exp(-7500 * coldness) * acid
        forward = constant * hydroxyl
        rate = (forward * acid - constant * (ACID - acid) * water / 3) / (1 + 3 * forward * hours)
        stripping = 3 * np.sqrt(wanted["agitator_speed_sp"] / 60) * (1 + wanted["nitrogen_flow_sp"] / 20)
        dissolved = 0.05 * pressure / 1013 * np.exp(4800 * coldness)
        boiling = (
            np.maximum(water - dissolved, 0) * -np.expm1(-hours * stripping / (1 + viscosity / 5)) / hours
        )
        evaporating = 0.012 * hydroxyl**2 * np.exp(-6000 * coldness) * np.sqrt(150 / pressure)
        glycol = (0.03 * boiling + evaporating) / (1 + wanted["reflux_ratio_sp"])
        fed = wanted["glycol_feed_sp"] / charge / 0.076
        acid, water = acid - rate * hours, water + (rate - boiling) * hours
        hydroxyl = hydroxyl + (2 * fed - 2 * glycol - rate) * hours
        vapour = charge * (0.018 * boiling + 0.076 * glycol)
        lost = lost + (vapour - wanted["glycol_feed_sp"]) * hours
        left = 1 - lost / charge
        viscosity = 2.0 * branching * (left / (acid + hydroxyl)) ** 2.2  # Pa s at 125 degC
        rows.append((56.1 * acid / left, viscosity, temp, warming, pressure, vapour, charge * left))
    names = ("acid_number", "viscosity", "temp", "warming", "pressure", "vapour", "mass")
    return dict(zip(names, np.array(rows).swapaxes(0, 1), strict=True))


def _instruments(
    states: dict[str, Array], setpoints: dict[str, Array], times: Array, rng: np.random.Generator
) -> dict[str, Array]:
    """The 23 measured tags."""
    temp, vapour, pressure, mass = (states[name] for name in ("temp", "vapour", "pressure", "mass"))
    batches = temp.shape[1]

    def read(value: Array, noise: float, offset: float = 0.0, drift: float = 0.0) -> Array:
        """With white noise, an offset for each batch, and a random walk of `drift` in 50 hours."""
        walk = rng.normal(0, drift * np.sqrt(times[1] / 50), temp.shape).cumsum(axis=0)
        return value + rng.normal(0, noise, temp.shape) + rng.normal(0, offset, batches) + walk

    ambient = (
        18 + rng.normal(0, 5, batches) + 5 * np.sin(2 * np.pi * (times[:, None] / 24 + rng.random(batches)))
    )
    duty = mass * 2.1 * states["warming"] / 3600 + vapour * 0.63 + 0.12 * (temp - ambient)  # kW
    oil = np.minimum(temp + duty / rng.normal(5, 0.5, batches), setpoints["oil_temp_limit_sp"])
    speed, vacuum = setpoints["agitator_speed_sp"], 1 - pressure / 1013
    melt = states["viscosity"] * np.exp(5500 * (1 / (temp + 273.15) - 1 / 398.15))
    torque = (60 + 0.03 * speed**2 + 25 * speed * melt) * mass / 11_000
    distilled = vapour.cumsum(axis=0) * times[1]
    top = ambient + (setpoints["column_top_temp_sp"] - ambient) * vapour / (vapour + 1.5)
    return {
        "reactor_temp": read(temp, 0.15, 0.5),
        "reactor_bottom_temp": read(temp + 0.1 * (oil - temp), 0.3, 0.8),
        "oil_inlet_temp": read(oil, 0.5, 0.5),
        "oil_outlet_temp": read(oil - duty / 22, 0.5, 0.5),
        "oil_flow": read(setpoints["oil_flow_sp"], 0.4, 0.3),
        "oil_valve": read(np.clip(20 + duty / 4, 0, 100), 1.5, 2),
        "pressure": read(pressure, 3, 3),
        "vacuum_valve": read(80 * vacuum + vapour / 20 * vacuum, 1, 2),
        "vacuum_pump_current": read(14 * np.sqrt(vacuum), 0.2, 0.2),
        "agitator_speed": read(speed, 0.3),
        "agitator_torque": read(torque, 6, 4, 3),
        "agitator_current": read(9 + torque * speed / 2500, 0.25, 0.15),
        "nitrogen_flow": read(setpoints["nitrogen_flow_sp"], 0.1, 0.1),
        "vapour_temp": read(top + (temp - top) * 0.6, 0.8, 1.5),
        "column_top_temp": read(top, 0.6, 1),
        "column_pressure_drop": read(vapour / 15 + setpoints["nitrogen_flow_sp"] / 10, 0.2, 0.1),
        "reflux_flow": read(vapour * setpoints["reflux_ratio_sp"], 3, 1),
        "condenser_temp": read(setpoints["condenser_temp_sp"] + vapour / 60, 0.3, 0.4),
        "cooling_water_temp": read(12 + 0.3 * ambient, 0.1, 0.5),
        "distillate_weight": read(distilled, 2, 4, 4),
        "reactor_weight": read(mass, 15, 30, 15),
        "glycol_feed": read(setpoints["glycol_feed_sp"], 0.3),
        "ambient_temp": read(ambient, 0.1),
    }


def _with_gaps(log: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Three tags drop out for about half an hour each, and once the logger itself does."""
    length = max(1, len(log) // 110)
    *starts, outage = rng.integers(1, len(log) - 2 * length, 4)
    for start in starts:
        log.iloc[start : start + length, rng.integers(3, 26)] = np.nan
    return log.drop(index=range(outage, outage + length))


def _lab_values(
    name: str, times: Array, states: dict[str, Array], index: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Titration is good to 1.5% plus 0.2 mg KOH/g, and the viscometer to 2.5%."""
    count = rng.integers(15, 21)
    taken = np.linspace(rng.uniform(8, 10), times[-1], count)
    taken[1:-1] += rng.uniform(-0.5, 0.5, count - 2)
    acid, viscosity = (
        np.interp(taken, times, states[q][: len(times), index]) for q in ("acid_number", "viscosity")
    )
    return pd.DataFrame(
        {
            "batch": name,
            "time (h)": taken.round(6),
            "acid_number": rng.normal(acid, 0.2 + 0.015 * acid).round(1),
            "viscosity": (viscosity * rng.lognormal(0, 0.025, count)).round(4),
        }
    )
