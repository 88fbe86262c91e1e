"""The best recipe for a goal, with the curves to expect from it."""

from dod.models import Model
from dod.planning.outcomes import SURE
from dod.records.decisions import Best, Recipe, percent
from dod.report import factors, style, words
from dod.report.parts import Chart, Fact, Section, Table
from dod.report.profiler import predicted
from dod.spec import Spec

MOST_CHARTS = 6


def recipe(model: Model, best: Best) -> list[Section]:
    spec, x = model.spec, model.spec.region.encode([best.conditions])
    facts = [
        Fact(
            label=words.formula(text),
            value=words.number(e.value),
            note=f"95%: {words.number(e.lower)} to {words.number(e.upper)}",
        )
        for text, e in best.objectives.items()
    ]
    facts += [
        Fact(label=words.formula(text), value=percent(chance), note="chance that it holds", share=chance)
        for text, chance in best.limits.items()
    ]
    formulas = " ".join([*best.objectives, *best.limits])
    shown = sorted(model.responses, key=lambda name: name not in formulas)[:MOST_CHARTS]
    section = Section(
        title="Best recipe",
        findings=[_in_words(spec, best)],
        guide=best.message if best.chance < SURE else "This is a prediction: confirm it with a run.",
        facts=facts,
        charts=[
            *(predicted(model, name, x, best.end_time) for name in shown),
            *factors.profile_charts(spec, x),
        ],
        tables=[settings_table(spec, best)],
    )
    return [section, _trade_off(spec, best)] if len(best.objectives) > 1 else [section]


def settings_table(spec: Spec, best: Best) -> Table:
    rows = [
        [factors.column_label(spec, name, knot), words.setting(value, spec.factors[name].unit, 6)]
        for name, setting in best.conditions.items()
        for knot, value in enumerate(setting if isinstance(setting, list) else [setting])
    ]
    rows.append(["stop at", words.setting(best.end_time, spec.time.unit)])
    return Table(title="Settings", columns=["Factor", "Setting"], rows=rows)


def _in_words(spec: Spec, best: Best) -> str:
    kind = "most even compromise" if len(best.pareto) > 1 else "best recipe"
    outcomes = [f"{words.formula(name)} = {words.number(e.value)}" for name, e in best.objectives.items()]
    return words.sentences(
        f"The {kind} is {_settings(spec, best)}.",
        outcomes and f"Expect {words.listed(outcomes)}.",
        best.limits and f"The chance that all limits hold is {percent(best.chance)}.",
    )


def _settings(spec: Spec, found: Recipe) -> str:
    early = f", stopped at {words.setting(found.end_time, spec.time.unit, 3)}"
    return words.conditions(spec, found.conditions) + (early if found.end_time < spec.time.end else "")


def _trade_off(spec: Spec, best: Best) -> Section:
    first, *others = best.objectives
    front = sorted(best.pareto, key=lambda found: found.objectives[first].value)
    values = {text: [found.objectives[text].value for found in front] for text in best.objectives}
    recipes = [_settings(spec, found) for found in front]

    def against(other: str) -> Chart:
        chosen = style.points(
            [best.objectives[first].value], [best.objectives[other].value], style.ORANGE, "chosen"
        )
        chosen["marker"] |= {"symbol": "diamond", "size": 13}
        traces = [
            style.labelled(style.points(values[first], values[other], style.BLUE, "compromises"), recipes),
            chosen,
        ]
        across, up = words.formula(first), words.formula(other)
        return style.chart(f"{up} against {across}", traces, style.axis(across), style.axis(up))

    rows = [
        [*(words.number(column[at]) for column in values.values()), text] for at, text in enumerate(recipes)
    ]
    return Section(
        title="The trade-off",
        guide="None of these recipes is beaten on every objective at once.",
        charts=[against(other) for other in others],
        tables=[Table(title="The compromises", columns=[*map(words.formula, values), "Recipe"], rows=rows)],
    )
