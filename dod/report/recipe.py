"""The best recipe for a goal, with the curves to expect from it."""

from dod.models import Model
from dod.planning.optimum import SURE
from dod.records.decisions import Best, percent
from dod.report import factors, style, words
from dod.report.parts import Chart, Fact, Section, Table
from dod.report.profiler import predicted

MOST_CHARTS = 6


def recipe(model: Model, best: Best) -> list[Section]:
    spec, x = model.spec, model.spec.region.encode([best.conditions])
    facts = [
        Fact(
            label=text,
            value=words.number(e.value),
            note=f"95%: {words.number(e.lower)} to {words.number(e.upper)}",
        )
        for text, e in best.objectives.items()
    ]
    facts += [
        Fact(label=text, value=percent(chance), note="chance that it holds", share=chance)
        for text, chance in best.limits.items()
    ]
    rows = [[name, words.setting(value, spec.factors[name].unit)] for name, value in best.conditions.items()]
    rows.append(["stop at", words.setting(best.end_time, spec.time.unit)])
    formulas = " ".join([*best.objectives, *best.limits])
    shown = sorted(model.responses, key=lambda name: name not in formulas)[:MOST_CHARTS]
    section = Section(
        title="Best recipe",
        findings=[_in_words(model, best)],
        guide=best.message if best.chance < SURE else "This is a prediction: confirm it with a run.",
        facts=facts,
        charts=[
            *(predicted(model, name, x, best.end_time) for name in shown),
            *factors.profile_charts(spec, x),
        ],
        tables=[Table(title="Settings", columns=["Factor", "Setting"], rows=rows)],
    )
    return [section, _trade_off(model, best)] if len(best.objectives) > 1 else [section]


def _in_words(model: Model, best: Best) -> str:
    spec = model.spec
    text = f"The best recipe is {words.conditions(spec, best.conditions)}"
    if best.end_time < spec.time.end:
        text += f", stopped at {words.setting(best.end_time, spec.time.unit, 3)}"
    outcomes = [f"{formula} = {words.number(found.value)}" for formula, found in best.objectives.items()]
    text += f". Expect {words.listed(outcomes)}." if outcomes else "."
    return f"{text} The chance that all limits hold is {percent(best.chance)}." if best.limits else text


def _trade_off(model: Model, best: Best) -> Section:
    first, *others = best.objectives
    front = sorted(best.pareto, key=lambda found: found.objectives[first].value)
    values = {text: [found.objectives[text].value for found in front] for text in best.objectives}
    recipes = [words.conditions(model.spec, found.conditions) for found in front]

    def against(other: str) -> Chart:
        chosen = style.points(
            [best.objectives[first].value], [best.objectives[other].value], style.ORANGE, "chosen"
        )
        chosen["marker"] |= {"symbol": "diamond", "size": 13}
        traces = [
            style.labelled(style.points(values[first], values[other], style.BLUE, "front"), recipes),
            chosen,
        ]
        return style.chart(f"{other} against {first}", traces, style.axis(first), style.axis(other))

    rows = [
        [*(words.number(column[at]) for column in values.values()), text] for at, text in enumerate(recipes)
    ]
    return Section(
        title="The trade-off",
        guide="None of these recipes is beaten on every objective at once.",
        charts=[against(other) for other in others],
        tables=[Table(title="The Pareto front", columns=[*values, "Recipe"], rows=rows)],
    )
