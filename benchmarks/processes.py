"""Simulated batch processes whose true curves are known. They use SciPy alone, and nothing of dod."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

Columns = Mapping[str, np.ndarray]  # a factor's or a response's name -> one row a run


@dataclass(frozen=True)
class Process:
    name: str
    end: float
    factors: dict[str, dict[str, Any]]
    responses: dict[str, dict[str, Any]]
    solve: Callable[[Columns, np.ndarray], Columns]
    kinetic: bool = True  # False where no factor changes the pace

    def spec(self, **tables: Any) -> dict[str, Any]:
        """A study of this process with 20 samples a run; `tables` adds to it or overrides it."""
        time = {"end": self.end, "unit": "h", "samples": np.linspace(0, self.end, 20).tolist()}
        return {
            "name": self.name,
            "time": time,
            "factors": self.factors,
            "responses": self.responses,
        } | tables

    def curves(self, conditions: Sequence[Mapping[str, Any]], times: Sequence[float]) -> Columns:
        """Each response's true values, (runs, times)."""
        columns = {name: np.array([run[name] for run in conditions]) for name in self.factors}
        solved = self.solve(columns, np.asarray(times, float))
        return {name: solved[name] for name in self.responses}

    def random_conditions(self, count: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        """Uniform over the region, on each factor's own scale."""
        return [{name: _draw(factor, rng) for name, factor in self.factors.items()} for _ in range(count)]


def _draw(factor: Mapping[str, Any], rng: np.random.Generator) -> Any:
    if "levels" in factor:
        return factor["levels"][rng.integers(len(factor["levels"]))]
    if factor.get("scale") == "log":
        return float(np.exp(rng.uniform(np.log(factor["low"]), np.log(factor["high"]))))
    return rng.uniform(factor["low"], factor["high"])


def integrate(rates: Callable[..., Sequence[Any]], start: Sequence[Any], times: np.ndarray) -> np.ndarray:
    """Solve all runs as one system. `rates(t, *states)` sees a value a run; gives (states, runs, times)."""
    initial = np.array(np.broadcast_arrays(*start), float)

    def flat(t: float, y: np.ndarray) -> np.ndarray:
        return np.ravel(np.broadcast_arrays(*rates(t, *y.reshape(initial.shape))))

    solution = solve_ivp(flat, (0, times.max()), initial.ravel(), dense_output=True, rtol=1e-7, atol=1e-9)
    return solution.sol(times).reshape(*initial.shape, len(times))


def arrhenius(k: float, energy: float, celsius: np.ndarray, reference: float = 70) -> np.ndarray:
    """`k` at the reference temperature, moved by an activation energy in kJ/mol."""
    return k * np.exp(-energy / 8.314462618e-3 * (1 / (celsius + 273.15) - 1 / (reference + 273.15)))


def _network(x: Columns, times: np.ndarray) -> Columns:
    """Ten species and eight reactions. The scheme fits the published example; the constants are ours."""
    constants = [(1.5, 55), (0.3, 65), (0.8, 70), (0.08, 85), (0.6, 50)]
    constants += [(0.4, 60), (0.15, 80), (0.2, 60), (0.03, 75), (0.1, 65)]
    k1, back1, k2, k3, k4, back4, k5, k6, k7, k8 = (arrhenius(*pair, x["temperature"]) for pair in constants)

    def rates(t, a, b, c, d, e, f, g, h, i, j):
        r1, r2, r3, r4 = k1 * a * b - back1 * c, k2 * c, k3 * e, k4 * b * d - back4 * g
        r5, r6, r7, r8 = k5 * g, k6 * a * f, k7 * a * a, k8 * b * j
        first = [-r1 - r6 - 2 * r7, -r1 - r4 - r8, r1 - r2, r2 - r4 + r5, r2 - r3 + 2 * r8]
        return [*first, r3 - r6, r4 - r5, r5, r6 + r8, r7 - r8]

    states = integrate(rates, [1, x["B0"], 0, x["D0"], 0, 0, 0, 0, 0, 0], times)
    return dict(zip("ABCDEFGHIJ", states, strict=True))


def _autocatalysis(x: Columns, times: np.ndarray) -> Columns:
    """A + B -> 2 B, and B decays: an induction period, a burst and a slow fall."""
    grow, decay = arrhenius(1.4, 60, x["temperature"]), arrhenius(0.08, 80, x["temperature"])
    a, b = integrate(lambda t, a, b: [-grow * a * b, grow * a * b - decay * b], [x["A0"], x["seed"]], times)
    return {"A": a, "B": b}


def _culture(x: Columns, times: np.ndarray) -> Columns:
    """Growth on a substrate that inhibits it, with best values of temperature and pH, under a steady feed."""
    fastest = 0.45 * np.exp(-(((x["temperature"] - 33) / 8) ** 2) - ((x["pH"] - 6.8) / 1.5) ** 2)

    def rates(t, biomass, substrate, product, volume):
        growth = fastest * substrate / (0.8 + substrate + substrate**2 / 60)
        dilution = x["feed"] / volume
        making = (0.15 * growth + 0.02 * substrate / (0.5 + substrate)) * biomass
        eating = growth * biomass / 0.5 + making / 0.8
        return [
            (growth - dilution) * biomass,
            dilution * (100 - substrate) - eating,
            making - dilution * product,
            x["feed"],
        ]

    biomass, substrate, product, _ = integrate(rates, [x["inoculum"], x["glucose"], 0, 1], times)
    return {"biomass": biomass, "substrate": substrate, "product": product}


def _semi_batch(x: Columns, times: np.ndarray) -> Columns:
    """B is dosed into A. The heat of reaction outruns the jacket, and the hot product degrades."""

    def rates(t, a, b, product, celsius):
        dose = x["equivalents"] / x["dosing_time"] * (1 - np.tanh((t - x["dosing_time"]) / 0.05)) / 2
        reaction = arrhenius(3.0, 65, celsius) * a * b
        loss = arrhenius(0.03, 95, celsius) * product
        return [
            -reaction,
            dose - reaction,
            reaction - loss,
            90 * reaction - x["cooling"] * (celsius - x["jacket"]),
        ]

    start = [1, 0, 0, x["jacket"]]
    return dict(zip(["A", "B", "product", "temperature"], integrate(rates, start, times), strict=True))


def _coupling(x: Columns, times: np.ndarray) -> Columns:
    """A catalysed coupling whose catalyst dies at a rate set by the ligand. Stirring does nothing."""
    ligands = {"phosphine": (1.0, 0.25), "carbene": (0.55, 0.04), "amine": (1.7, 0.7)}
    activity, fragility = np.array([ligands[name] for name in x["ligand"]]).T
    couple, die = (
        activity * arrhenius(40, 55, x["temperature"]),
        fragility * arrhenius(1, 70, x["temperature"]),
    )

    def rates(t, halide, catalyst):
        return [-couple * catalyst * halide / (0.6 + halide) * 0.6, -die * catalyst]

    halide, _ = integrate(rates, [1, x["catalyst"]], times)
    return {"product": 1 - halide}


def _programme(x: Columns, times: np.ndarray) -> Columns:
    """Doses at 2 and 6 hours and a purge at 8: the factors set how much happens, never when."""
    first, second, base = (x[name][:, None] for name in ("first_dose", "second_dose", "base"))

    def rise(start: float, lag: float) -> np.ndarray:
        return 1 - np.exp(-((np.maximum(times - start, 0) / lag) ** 2))

    level = 0.3 * base + first / (0.6 + first) * (1 + 0.5 * np.sin(3 * base)) * rise(2, 0.8)
    level = level + second * np.exp(-0.8 * first * base) * rise(6, 0.6)
    return {"level": level * (1 - 0.6 * base / (0.5 + base) * rise(8, 0.7))}


def between(low: float, high: float, unit: str = "", **more: Any) -> dict[str, Any]:
    return {"low": low, "high": high, "unit": unit, **more}


CONCENTRATION = {"unit": "mol/L", "low": 0}

NETWORK = Process(
    "network",
    10,
    {"temperature": between(50, 90, "degC"), "B0": between(0.8, 1.2, "mol/L"), "D0": between(0, 2, "mol/L")},
    {"E": CONCENTRATION},
    _network,
)
AUTOCATALYSIS = Process(
    "autocatalysis",
    10,
    {
        "temperature": between(55, 85, "degC"),
        "A0": between(0.6, 1.4, "mol/L"),
        "seed": between(0.002, 0.05, "mol/L", scale="log"),
    },
    {"B": CONCENTRATION},
    _autocatalysis,
)
CULTURE = Process(
    "culture",
    30,
    {
        "temperature": between(27, 38, "degC"),
        "pH": between(6, 7.6),
        "glucose": between(5, 25, "g/L"),
        "inoculum": between(0.05, 0.5, "g/L", scale="log"),
        "feed": between(0.002, 0.012, "1/h"),
    },
    {"biomass": {"unit": "g/L", "low": 0}},
    _culture,
)
SEMI_BATCH = Process(
    "semi-batch",
    8,
    {
        "jacket": between(40, 70, "degC"),
        "dosing_time": between(1.5, 5, "h"),
        "equivalents": between(0.9, 1.5),
        "cooling": between(2, 6, "1/h"),
    },
    {"product": CONCENTRATION},
    _semi_batch,
)
COUPLING = Process(
    "coupling",
    8,
    {
        "temperature": between(50, 90, "degC"),
        "catalyst": between(0.005, 0.05, "mol/L", scale="log"),
        "ligand": {"levels": ["phosphine", "carbene", "amine"]},
        "stirring": between(300, 900, "rpm"),
    },
    {"product": CONCENTRATION},
    _coupling,
)
PROGRAMME = Process(
    "programme",
    10,
    {"first_dose": between(0.2, 2), "second_dose": between(0, 1), "base": between(0.1, 1.2)},
    {"level": {"low": 0}},
    _programme,
    kinetic=False,
)

TUNING = [NETWORK, AUTOCATALYSIS, CULTURE, SEMI_BATCH, COUPLING, PROGRAMME]
