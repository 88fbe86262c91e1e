"""The solver against published values: the Bari test set and the SBML Test Suite."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from dod.kinetics import Network


@pytest.mark.parametrize("name", ["ROBER", "HIRES", "POLLU"])
def test_stiff_networks_reach_their_reference_values(public_data, name):
    problem = json.loads((public_data / "reference" / "stiff_networks.json").read_text("utf-8"))[name]
    reactions = [
        {"equation": f"{' + '.join(r['reactants'])} -> {' + '.join(r['products'])}", "k": r["k"]}
        for r in problem["reactions"]
    ]
    network = Network({"reactions": reactions, "initial": problem["initial"]})
    expected = problem["reference_at_t_end"]
    result = network.simulate([{}], [problem["t_end"]], rtol=1e-10, atol=1e-20, outputs=list(expected))
    np.testing.assert_allclose(result[0, 0], list(expected.values()), rtol=1e-7)


def test_every_case_of_the_sbml_test_suite(public_data, tmp_path):
    with zipfile.ZipFile(public_data / "reference" / "sbml_cases.zip") as archive:
        archive.extractall(tmp_path)
    models = sorted(tmp_path.glob("*/*.xml"))
    assert len(models) == 308
    assert [model.parent.name for model in models if not _passes(model)] == []


def _passes(model):
    import libsbml

    lines = next(model.parent.glob("*settings.txt")).read_text("utf-8").strip().splitlines()
    settings = {key: value.replace(",", " ").split() for key, value in (line.split(":") for line in lines)}
    expected = pd.read_csv(io.BytesIO(next(model.parent.glob("*results.csv")).read_bytes())).to_numpy()
    network = Network.from_sbml(model)
    document = libsbml.readSBMLFromFile(str(model))
    homes = {s.getId(): s.getCompartment() for s in document.getModel().getListOfSpecies()}
    outputs = [*settings["variables"], *homes.values()]
    result = network.simulate([{}], expected[:, 0], rtol=1e-9, atol=1e-16, outputs=outputs)[0].to_pandas()
    for name in homes.keys() & settings["amount"]:
        result[name] *= result[homes[name]]
    tolerances = {"atol": float(settings["absolute"][0]), "rtol": float(settings["relative"][0])}
    return np.allclose(result[settings["variables"]], expected[:, 1:], **tolerances)
