"""Three more simulated processes, kept out of all tuning so that their results are a fair test."""

import numpy as np

from benchmarks.processes import Columns, Process, arrhenius, between, integrate


def _polymerisation(x: Columns, times: np.ndarray) -> Columns:
    """Free radicals in bulk: thickening slows termination, then the mix glasses. Initiator runs out."""
    split, grow = arrhenius(0.12, 125, x["temperature"]), arrhenius(1.5, 20, x["temperature"])
    glass = 0.8 + 0.004 * (x["temperature"] - 55)

    def rates(t, conversion):
        radicals = np.sqrt(split * x["initiator"] * np.exp(-split * t) / (0.12 * 0.5)) / 10
        mobility = 1 / (1 + np.exp((conversion - glass) / 0.03))
        return [grow * radicals * np.exp(2.2 * conversion**2) * (1 - conversion) * mobility]

    return {"conversion": integrate(rates, [np.zeros(len(split))], times)[0]}


def _cascade(x: Columns, times: np.ndarray) -> Columns:
    """Two enzymes in a row share a cofactor. Heat and cosolvent unfold them, and the product inhibits."""
    pace = arrhenius(1, 45, x["temperature"], reference=30)
    unfold = arrhenius(0.03, 130, x["temperature"], reference=30) * np.exp(x["cosolvent"] / 12)
    first = 9 * x["oxidase"] * pace / (1 + 10 ** (7.0 - x["pH"]))
    second = 7 * x["reductase"] * pace / (1 + 10 ** (x["pH"] - 8.2))
    solubility = 12 + 1.5 * x["cosolvent"]

    def rates(t, substrate, intermediate, product, reduced):
        dissolved = substrate * solubility / np.hypot(substrate, solubility)
        oxidised = x["cofactor"] - reduced
        oxidation = first * np.exp(-unfold * t) * dissolved / (6 + dissolved) * oxidised / (0.3 + oxidised)
        bound = intermediate / (2 * (1 + product / 10) + intermediate)
        reduction = second * np.exp(-0.4 * unfold * t) * bound * reduced / (0.2 + reduced)
        return [-oxidation, oxidation - reduction, reduction, oxidation - reduction - 0.3 * reduced]

    return {"product": integrate(rates, [x["substrate"], 0, 0, 0], times)[2]}


def _daylight(x: Columns, times: np.ndarray) -> Columns:
    """Oxygen in a steady algal culture under a fixed day. Strong light inhibits, denting the noon peak."""
    shade = (1 - np.exp(-0.9 * x["density"])) / (0.9 * x["density"])
    saturation = 8.5 / (1 + 0.012 * x["salinity"])
    capacity = 14 * x["density"] * x["CO2"] / (0.8 + x["CO2"]) * np.exp(-((x["salinity"] / 60) ** 2))

    def rates(t, oxygen):
        light = x["light"] * shade * np.exp(-(((t - 11) / 4.5) ** 2))
        making = capacity * light / (150 + light + light**2 / 350)
        return [making - 0.9 * x["density"] + 0.9 * (saturation - oxygen)]

    return {"oxygen": integrate(rates, [saturation], times)[0]}


POLYMERISATION = Process(
    "polymerisation",
    8,
    {"temperature": between(55, 90, "degC"), "initiator": between(0.1, 1.5, "%", scale="log")},
    {"conversion": {"low": 0, "high": 1}},
    _polymerisation,
)
CASCADE = Process(
    "cascade",
    24,
    {
        "temperature": between(22, 40, "degC"),
        "pH": between(6.5, 8.5),
        "oxidase": between(0.4, 2, "g/L", scale="log"),
        "reductase": between(0.4, 2, "g/L", scale="log"),
        "substrate": between(15, 40, "mmol/L"),
        "cofactor": between(0.5, 3, "mmol/L"),
        "cosolvent": between(0, 15, "%"),
    },
    {"product": {"unit": "mmol/L", "low": 0}},
    _cascade,
)
DAYLIGHT = Process(
    "daylight",
    24,
    {
        "light": between(200, 2000, "umol/m2/s", scale="log"),
        "density": between(0.3, 2.5, "g/L"),
        "CO2": between(0.2, 4, "%"),
        "salinity": between(0, 35, "g/L"),
    },
    {"oxygen": {"unit": "mg/L", "low": 0}},
    _daylight,
    kinetic=False,
)

HELD_OUT = [POLYMERISATION, CASCADE, DAYLIGHT]
