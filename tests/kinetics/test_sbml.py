import libsbml
import numpy as np
import pytest

from dod.errors import InputError, LimitError
from dod.kinetics import Network

MATH = '<math xmlns="http://www.w3.org/1998/Math/MathML">{}</math>'
LAW = "<apply><times/><ci>k</ci><ci>A</ci><ci>tank</ci></apply>"
ONE = MATH.format("<cn>1</cn>")
SYMBOL = '<csymbol encoding="text" definitionURL="http://www.sbml.org/sbml/symbols/{}">x</csymbol>'


def document(law=LAW, extra="", root="", fast="false", before="", prologue=""):
    species = '<species id="{}" compartment="tank" initialAmount="{}" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>'  # noqa: E501
    return f"""<?xml version="1.0" encoding="UTF-8"?>{prologue}
    <sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1" {root}><model>{before}
      <listOfCompartments><compartment id="tank" size="1e-15" constant="true"/></listOfCompartments>
      <listOfSpecies>{species.format("A", 2e-15)}{species.format("B", 0)}</listOfSpecies>
      <listOfParameters><parameter id="k" value="0.3" constant="true"/></listOfParameters>
      <listOfReactions><reaction id="r" reversible="false" fast="{fast}">
        <listOfReactants><speciesReference species="A" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="B" stoichiometry="2" constant="true"/></listOfProducts>
        <kineticLaw>{MATH.format(law)}</kineticLaw>
      </reaction></listOfReactions>{extra}
    </model></sbml>"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "model.xml").write_text(text, encoding="utf-8")
        return Network.from_sbml(tmp_path / "model.xml")

    return read


@pytest.mark.parametrize("level", [2, 3])
def test_a_tiny_compartment_keeps_its_accuracy_and_runs_may_set_values(read, level):
    model = libsbml.readSBMLFromString(document())
    assert level == 3 or model.setLevelAndVersion(2, 4, False)
    result = read(libsbml.writeSBMLToString(model)).simulate([{}, {"k": 0.1, "A": 5}], [4])
    left = np.array([2 * np.exp(-1.2), 5 * np.exp(-0.4)])
    np.testing.assert_allclose(result[:, 0], np.column_stack([left, 2 * ([2, 5] - left)]), rtol=1e-5)


EVENT = f"""<listOfEvents><event useValuesFromTriggerTime="true">
    <trigger initialValue="true" persistent="true">{MATH.format("<true/>")}</trigger>
    </event></listOfEvents>"""
COMP = 'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true"'


@pytest.mark.parametrize(
    ("parts", "name"),
    [
        ({"extra": EVENT}, "events"),
        ({"extra": f"<listOfRules><algebraicRule>{ONE}</algebraicRule></listOfRules>"}, "algebraic rule"),
        ({"extra": f"<listOfConstraints><constraint>{ONE}</constraint></listOfConstraints>"}, "constraints"),
        ({"fast": "true"}, "fast reaction"),
        ({"law": f"<apply>{SYMBOL.format('delay')}<ci>A</ci><cn>1</cn></apply>"}, "delay"),
        ({"law": "<apply><arccoth/><ci>A</ci></apply>"}, "arccoth"),
        ({"root": COMP}, "package 'comp'"),
        ({"law": "<ci>nothing</ci>"}, "'nothing', but does not define"),
        ({"law": "<apply><divide/><ci>A</ci></apply>"}, "number of arguments"),
        ({"law": "<ci>"}, "not well-formed"),
    ],
)
def test_what_cannot_be_simulated_is_refused_by_name(read, parts, name):
    with pytest.raises(InputError, match=name):
        read(document(**parts))


def test_a_model_cannot_read_another_file(read, tmp_path):
    (tmp_path / "other.txt").write_text("k", encoding="utf-8")
    entity = f'<!DOCTYPE sbml [<!ENTITY other SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    with pytest.raises(InputError, match="DOCTYPE"):
        read(document("<ci>&other;</ci>", prologue=entity))


def _function(name, body):
    return f'<functionDefinition id="{name}">{MATH.format(f"<lambda><bvar><ci>x</ci></bvar>{body}</lambda>")}</functionDefinition>'  # noqa: E501


def _call(name, argument="<ci>x</ci>"):
    return f"<apply><ci>{name}</ci>{argument}</apply>"


def test_formulas_that_are_too_deep_or_circular_or_that_balloon_are_refused(read, monkeypatch):
    monkeypatch.setattr("dod.kinetics.sbml.mathml.MAX_NODES", 5000)
    doubling = [_function(f"f{i}", _call(f"f{i + 1}", _call(f"f{i + 1}"))) for i in range(40)]
    for functions in ([_function("f0", _call("f0"))], [*doubling, _function("f40", "<ci>x</ci>")]):
        before = f"<listOfFunctionDefinitions>{''.join(functions)}</listOfFunctionDefinitions>"
        with pytest.raises(LimitError):
            read(document(_call("f0", "<ci>A</ci>"), before=before))
    with pytest.raises(LimitError, match="elements"):
        read(document(before="<a/>" * 500_000))
    with pytest.raises(LimitError, match="nested"):
        read(document("<apply><minus/>" * 50_000 + "<ci>A</ci>" + "</apply>" * 50_000))


def test_other_files_are_refused(read, tmp_path):
    with pytest.raises(InputError, match="SBML"):
        read("<html/>")
    with pytest.raises(InputError, match="Cannot read"):
        Network.from_sbml(tmp_path / "absent.xml")
