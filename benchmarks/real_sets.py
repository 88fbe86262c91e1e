"""The public sets of measured curves, as studies. Their sources and licences are listed beside the data."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from dod.records.run import Run
from dod.spec import Spec, load_spec


@dataclass(frozen=True)
class RealSet:
    table: pd.DataFrame  # a row a sample: run, time, the factors and the responses
    factors: list[str]
    responses: dict[str, dict]
    step: float  # samples are matched between runs to this nearest time
    logarithmic: list[str] = field(default_factory=list)

    def spec(self, model: dict) -> Spec:
        factors = {name: self._factor(name) for name in self.factors}
        time = {"end": float(self.table.time.max())}
        return load_spec(
            {"name": "real", "time": time, "factors": factors, "responses": self.responses, "model": model}
        )

    def runs(self, rows: pd.DataFrame) -> list[Run]:
        return [
            Run(
                id=str(label),
                state="done",
                conditions=run[self.factors].to_dict("records")[0],
                data=run[["time", *self.responses]].astype(object).replace(np.nan, None).to_dict("list"),
            )
            for label, run in rows.sort_values("time", kind="stable").groupby("run")
        ]

    def _factor(self, name: str) -> dict:
        column = self.table[name]
        if not pd.api.types.is_numeric_dtype(column):
            return {"levels": sorted(column.unique())}
        limits = {"low": float(column.min()), "high": float(column.max())}
        return limits | ({"scale": "log"} if name in self.logarithmic else {})


POSITIVE = {"low": 0}


def growth(folder: Path) -> RealSet:
    table = pd.read_csv(folder / "growth_benzoate.csv").rename(columns={"time_h": "time"})
    return RealSet(table, ["pH", "acid_mM"], {"OD": POSITIVE}, 0.25)


def catechol(folder: Path) -> RealSet:
    table = pd.read_csv(folder / "catechol.csv").rename(columns={"Residence Time": "time"})
    shares = dict.fromkeys(["SM", "Product 2", "Product 3"], {"low": 0, "high": 1})
    return RealSet(table, ["solvent", "Temperature"], shares, 1.0)


def biotransformation(folder: Path) -> RealSet:
    table = pd.read_csv(folder / "biotransformation.csv").rename(columns={"time_h": "time"})
    return RealSet(table, ["iptg", "glucose"], {"A360": POSITIVE, "A600": POSITIVE}, 0.01, ["iptg"])


def resin(folder: Path) -> RealSet:
    """Up to 101 s, where the rheometer is reliable. It spans decades, so all methods get its logarithm."""
    table = pd.read_csv(folder / "resin_curves.csv").merge(pd.read_csv(folder / "resin_runs.csv"))
    table = table[table.time_s <= 101].rename(columns={"time_s": "time"})
    table = table.assign(log_viscosity=np.log10(table.viscosity))
    return RealSet(table, ["T_C", "T_A", "T_B", "rspeed", "mflow"], {"log_viscosity": {}}, 1.0)


def arylation(folder: Path) -> RealSet:
    """A sheet a run, whose first row holds the starting concentrations."""
    sheets = pd.read_excel(folder / "arylation.xlsx", sheet_name=None, engine="calamine")
    starts = {"substrate0": "Substrate", "catalyst0": "Catalyst", "halide0": "ArI"}
    table = pd.concat(
        sheet.assign(
            run=label, **{factor: round(sheet[column].iloc[0], 6) for factor, column in starts.items()}
        )
        for label, sheet in sheets.items()
    )
    table = table.rename(columns={"time / h": "time"}).reset_index(drop=True)
    return RealSet(table, list(starts), {"Substrate": POSITIVE, "Product": POSITIVE}, 0.01)


SETS = {read.__name__: read for read in (growth, catechol, biotransformation, resin, arylation)}
