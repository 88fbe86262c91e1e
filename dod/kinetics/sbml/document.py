"""Opens an SBML document, and refuses by name whatever we would otherwise have to ignore.

libsbml sees only text that has passed a stricter reader. We never ask it to validate or flatten a model,
which is when it would open the files and addresses that the model names.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat

import libsbml

from dod.errors import InputError, LimitError

MAX_BYTES = 20_000_000
MAX_ELEMENTS = 500_000  # libsbml takes a kilobyte for each
MAX_DEPTH = 200  # libsbml recurses, and would overflow its stack
MAX_FORMULA_ELEMENTS = 5000  # it also turns a long sum into a deep tree


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path!s:.300}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not SBML, which is always UTF-8 text.") from error
    if len(text) > MAX_BYTES:
        raise LimitError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    return text


def unsupported(feature: str) -> InputError:
    return InputError(
        f"This SBML model uses {feature}, which dod cannot simulate. Rewrite the model without it."
    )


def open_document(text: str) -> Any:
    _check_xml(text)
    document = libsbml.readSBMLFromString(text)
    if document.getModel() is not None and (features := list(_unsupported_features(document))):
        raise unsupported(" and ".join(features))
    for error in map(document.getError, range(document.getNumErrors())):
        if error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR:
            raise InputError(f"The SBML is not valid at line {error.getLine()}: {error.getShortMessage()}.")
    if document.getModel() is None:
        raise InputError("The SBML file holds no model.")
    return document


def _check_xml(text: str) -> None:
    path: list[str] = []
    elements = in_formula = 0

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal elements, in_formula
        elements += 1
        if elements > MAX_ELEMENTS:
            raise LimitError(f"The SBML has over {MAX_ELEMENTS:,} elements. Remove its annotations.")
        for name, value in attributes.items():
            if not path and name.endswith(":required") and value.strip() in ("true", "1"):
                raise unsupported(f"the package {name.removesuffix(':required')!r:.80}")
        path.append(tag.rpartition(":")[2])
        in_formula = in_formula + 1 if "math" in path[:-1] else 0
        if len(path) > MAX_DEPTH or in_formula > MAX_FORMULA_ELEMENTS:
            raise LimitError(
                f"The SBML is nested over {MAX_DEPTH} deep, "
                f"or has a formula of over {MAX_FORMULA_ELEMENTS:,} parts."
            )

    def refuse_doctype(*_: Any) -> None:
        raise InputError("SBML has no use for a DOCTYPE, whose entities can name other files. Remove it.")

    parser = expat.ParserCreate()
    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda _: path.pop()
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(f"The SBML file is not well-formed XML: {error}.") from None


def _unsupported_features(document: Any) -> Iterator[str]:
    model = document.getModel()
    reactions = list(model.getListOfReactions())
    uses = {
        "SBML Level 1": document.getLevel() == 1,
        "events": model.getNumEvents(),
        "constraints": model.getNumConstraints(),
        "an algebraic rule": any(rule.isAlgebraic() for rule in model.getListOfRules()),
        "a fast reaction": any(reaction.isSetFast() and reaction.getFast() for reaction in reactions),
        "a reaction without a kinetic law": not all(
            r.isSetKineticLaw() and r.getKineticLaw().isSetMath() for r in reactions
        ),
        "the package 'fbc'": model.getPlugin("fbc") is not None,
    }
    return (feature for feature, used in uses.items() if used)
