"""How far a study has come, and whether to go on."""

from dod.records.status import Status
from dod.report import words
from dod.report.parts import Fact, Section, Table
from dod.spec import Spec

GUIDE = (
    "Curve error is the typical miss at conditions not yet tried, as a share of how much the curves differ "
    "between conditions: 0 is perfect, and guessing the mean curve scores 1."
)


def progress(spec: Spec, status: Status) -> Section:
    return Section(
        title="Progress",
        findings=[status.message, *_strays(spec, status)],
        guide=GUIDE if status.responses else "",
        facts=[_runs(spec, status), _error(status), _needed(status)],
        tables=[_responses(spec, status)] if status.responses else [],
    )


def _runs(spec: Spec, status: Status) -> Fact:
    done, budget = status.runs.get("done", 0), spec.stop.max_runs
    others = [f"{count} {state}" for state, count in status.runs.items() if state != "done"]
    note = ", ".join([f"of at most {budget}", *others] if budget else others)
    return Fact(
        label="Runs done", value=f"{done:,}", note=note, share=min(done / budget, 1) if budget else None
    )


def _error(status: Status) -> Fact:
    share = None if status.error is None else status.accuracy / max(status.error, status.accuracy)
    note = f"the aim is {status.accuracy:g}"
    return Fact(label="Curve error", value=words.number(status.error, 2), note=note, share=share)


def _needed(status: Status) -> Fact:
    done, needed, label = status.runs.get("done", 0), status.runs_needed, "Runs still needed"
    if needed is None:
        return Fact(label=label, value="–", note="none advised" if status.stop else "too early to say")
    if not needed:
        return Fact(label=label, value="0", note="the stopping rule is met", share=1)
    return Fact(
        label=label,
        value=f"≈ {float(f'{needed:.2g}'):,.0f}",
        note="a rough count",
        share=done / (done + needed),
    )


def _responses(spec: Spec, status: Status) -> Table:
    rows = [
        [
            name,
            str(found.conditions),
            words.number(found.error, 2),
            words.number(found.cross_validated_error, 2),
            words.setting(found.noise, spec.responses[name].unit, 2),
        ]
        for name, found in status.responses.items()
    ]
    columns = ["Response", "Conditions tried", "Curve error", "On runs left out", "Noise of a sample"]
    return Table(title="By response", columns=columns, rows=rows)


def _strays(spec: Spec, status: Status) -> list[str]:
    strays = [
        f"{name} of run {stray.run} at time {words.setting(stray.time, spec.time.unit)}"
        for name, found in status.responses.items()
        for stray in found.strays
    ]
    if not strays:
        return []
    count = words.counted(len(strays), "stray sample")
    return [f"The model ignores {count}, far off the run's own curve: {words.listed(strays, 3)}."]
