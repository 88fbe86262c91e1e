"""Recording a study's spec, and changing it without changing what its past runs mean."""

import json
from typing import Any

from dod.errors import ConflictError, InputError
from dod.spec import Factor, Spec
from dod.storage.ledger import Page


def create(page: Page, spec: Spec) -> bool:
    if page.revision:
        raise ConflictError(
            f"The study {page.spec.name!r} is already in that folder. Open it, or choose another."
        )
    return _write(page, spec)


def update(page: Page, new: Spec) -> bool:
    """Whether anything changed. Earlier specs stay in the ledger."""
    old = page.spec
    if new.model_dump_json() == old.model_dump_json():  # as text, since the order of factors matters
        return False
    if new.name != old.name:
        raise ConflictError(f"A study keeps its name, {old.name!r}, but this spec is of {new.name!r}.")
    if rows := page.rows():
        _check_meaning(old, new)
        settings = [json.loads(row[column]) for row in rows for column in ("conditions", "achieved")]
        _check_settings(new, settings)
    return _write(page, new)


def _write(page: Page, spec: Spec) -> bool:
    text = spec.model_dump_json()
    page.db.execute("INSERT INTO specs VALUES (?, ?)", [page.advance(data=True), text])
    return True


def _check_meaning(old: Spec, new: Spec) -> None:
    if changed := sorted(old.factors.keys() ^ new.factors.keys()):
        raise ConflictError(
            f"The factor {changed[0]!r} cannot be added or removed once there are runs. To hold it at one "
            "value, pin it or add a constraint. To add one, export the runs and add them to a new study."
        )
    units = [("time", old.time.unit, new.time.unit)]
    units += [(name, factor.unit, new.factors[name].unit) for name, factor in old.factors.items()]
    units += [
        (name, r.unit, new.responses[name].unit) for name, r in old.responses.items() if name in new.responses
    ]
    for name, before, after in units:
        if before and after and before != after:
            raise ConflictError(
                f"The runs have {name!r} in {before}, so its unit cannot become {after}. "
                "If the old unit was a slip, remove it in one update and give the new one in the next."
            )
    for name, factor in old.factors.items():
        if _shape(factor, old) != _shape(new.factors[name], new):
            raise ConflictError(
                f"The runs describe {name!r} by its `profile`, `knots` and the end time, so those must stay."
            )


def _shape(factor: Factor, spec: Spec) -> tuple[Any, ...]:
    return (factor.profile, factor.knots, spec.time.end) if factor.profile else ()


def _check_settings(spec: Spec, settings: list[dict[str, Any]]) -> None:
    for name, factor in spec.factors.items():
        try:
            factor.numbers([some[name] for some in settings if name in some], name)
        except InputError as error:
            raise ConflictError(
                f"A past run does not fit the new spec. {error} "
                "Keep the level or scale, and steer proposals away with a constraint."
            ) from None
