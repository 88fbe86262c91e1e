import numpy as np
import pandas as pd
import pytest

from dod.errors import InputError
from dod.storage.tables import infer_spec, read_runs, read_table


def inferred(response="y", values=(0, 1, 2), **factors):
    runs = pd.DataFrame(factors or {"x": [1, 2]}).reset_index(names="run")
    curve = pd.DataFrame({"Time (min)": [0, 10, 30], response: values})
    return infer_spec(read_runs(runs.merge(curve, how="cross"), factors=list(factors) or None), "s")


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("pH", [5, 6, 7], {"low": 5, "high": 7}),
        ("T (°C)", [175, 200, 225], {"low": 175, "high": 225, "integer": True, "unit": "°C"}),
        ("wash cycles", [1, 2, 4], {"low": 1, "high": 4, "integer": True}),
        ("catalyst", [0.001, 0.01, 0.1], {"low": 0.001, "high": 0.1, "scale": "log"}),
        ("share", [0.1, 25, 50, 75, 100], {"low": 0.1, "high": 100}),
        ("additive", ["None", "salt", "SALT"], {"levels": ["None", "salt"]}),
        ("stirring", [300, 300], {"levels": [300]}),
    ],
)
def test_factors(name, settings, expected):
    (factor,) = inferred(**{name: settings}).factors.values()
    assert factor.model_dump(exclude_defaults=True) == expected


@pytest.mark.parametrize(
    ("name", "values", "low"),
    [
        ("y", (0, 1, 2), 0),
        ("y", (7, 7.2, 7.4), None),
        ("y", (-0.01, 1, 2), None),
        ("product (mM)", (-0.01, 1, 2), 0),
        ("product (mM)", (-1, 1, 2), None),
        ("jacket (°C)", (1, 20, 80), None),
        ("heat flow", (0, 1, 2), None),
    ],
)
def test_zero_is_a_bound_only_where_justified(name, values, low):
    (response,) = inferred(name, values).responses.values()
    assert response.low == low


def test_time_follows_the_table():
    assert inferred().time.model_dump() == {"end": 30, "unit": "min", "samples": [0, 10, 30]}


def test_proposals_for_a_mixture_stay_mixtures():
    spec = inferred(a=[0.2, 0.5, 0.1, 0.3], b=[0.2, 0.1, 0.6, 0.4], c=[0.6, 0.4, 0.3, 0.3], T=[1, 2, 3, 4])
    x = spec.region.sample(5, np.random.default_rng(0))
    np.testing.assert_allclose(spec.region.numbers(x)[:, :3].sum(axis=1), 1)


@pytest.mark.parametrize(
    ("file", "options", "runs", "factors"),
    [
        ("growth_benzoate.csv", {}, 239, ["pH", "acid_mM"]),
        ("catechol.csv", {}, 43, ["solvent", "Temperature"]),
        ("biotransformation.csv", {"block": "campaign"}, 192, ["iptg", "glucose"]),
        ("resin_curves.csv", {"conditions": "resin_runs.csv"}, 64, ["T_C", "T_A", "T_B", "rspeed", "mflow"]),
        ("arylation.xlsx", {"factors": "Substrate,Catalyst,ArI"}, 12, ["Substrate", "Catalyst", "ArI"]),
    ],
)
def test_public_curves(public_data, monkeypatch, file, options, runs, factors):
    monkeypatch.chdir(public_data / "curves")
    imported = read_runs(file, **options)
    assert (len(imported.runs), list(infer_spec(imported, "s").factors)) == (runs, factors)


def test_public_exports(public_data):
    plate = read_runs(public_data / "exports/plate_epoch_semicolon.csv", responses="A360")
    assert (len(plate.runs), plate.runs[1].label, plate.runs[1].data["A360"][0]) == (96, "A2", 0.558)
    assert plate.runs[1].data["time"][1] == pytest.approx(4208 / 3600)
    with pytest.raises(InputError, match="table of conditions"):
        infer_spec(plate, "s")
    wells = read_runs(public_data / "exports/plate_epoch_semicolon.csv", factors="well")
    assert infer_spec(wells, "s").factors["well"].levels[:2] == ["A1", "A2"]
    reactors = read_runs(public_data / "exports/pioreactor_od.csv", run="pioreactor_unit")
    assert (len(reactors.runs), sum(len(run.data["od_reading"]) for run in reactors.runs)) == (4, 2000)


def test_public_tables_read_as_pandas_reads_them(public_data):
    for path in [*(public_data / "plant").glob("*.csv"), public_data / "tables/gasoline.csv"]:
        pd.testing.assert_frame_equal(read_table(path).frame, pd.read_csv(path), check_dtype=False)
    path = public_data / "tables/debutanizer.txt"
    np.testing.assert_array_equal(read_table(path).frame, np.loadtxt(path, skiprows=5))


def test_a_name_with_a_comma_is_given_in_quotes():
    frame = pd.DataFrame({"run": [1, 1, 2, 2], "time": [0, 1, 0, 1], "pH": 7, "y": [0, 1, 0, 2]})
    frame["1,4-dioxane"] = [5, 5, 9, 9]
    with pytest.raises(InputError, match='y, "1,4-dioxane"'):
        read_runs(frame, factors="pH, 1,4-dioxane")
    assert read_runs(frame, factors='pH, "1,4-dioxane"').factors == ["pH", "1,4-dioxane"]
