"""A trained sensor's account of itself, in figures and in plain words."""

import numpy as np

from dod.arrays import Array
from dod.designs.folds import thin
from dod.sensors.features.alignment import Clock, Warp
from dod.sensors.model import SensorModel
from dod.sensors.quality.forecaster import CHECKPOINTS
from dod.sensors.quality.regression import Regression
from dod.sensors.quality.scale import HeldOut, Scale
from dod.sensors.quality.tracker import PAST_LABS
from dod.sensors.records import Checkpoint, HeldOutValues, QualitySummary, Summary, Validation
from dod.sensors.tables.batches import Batch

MOST_SHOWN = 1000


def summarise(
    model: SensorModel,
    batches: list[Batch],
    qualities: list[QualitySummary],
    unusual: list[str],
    notes: list[str],
) -> Summary:
    layout, continuous = model.layout, model.plant.continuous
    return Summary(
        batches=len(batches),
        readings=sum(len(batch.times) for batch in batches),
        tags=layout.tags,
        time_unit=layout.unit,
        timestamps=layout.timestamps,
        lab_delay=layout.lab_delay,
        alignment=None if continuous else _alignment(model),
        validation="in time order" if continuous else "by whole batches",
        qualities=qualities,
        unpredictable=[
            each.name
            for each in qualities
            if not any(part and part.predictable for part in (each.during, each.final))
        ],
        unusual_batches=unusual,
        notes=notes,
    )


def summarise_quality(
    model: SensorModel, name: str, held: HeldOut | None, ahead: list[HeldOut], batches: list[str]
) -> QualitySummary:
    during, final, forecasts, sentences = None, None, [], []
    if held:
        tracker = model.trackers[name]
        helped = tracker.informed.regression if tracker.informed else tracker.corrected
        regression = helped if helped.members else tracker.alone
        during = _validation(held, regression, tracker.scale, batches)
        sentences += [_verdict(name, during), _use_of_labs(model, name, during)]
    if ahead:
        forecaster = model.forecasters[name]
        final = _validation(ahead[-1], forecaster.regressions[-1], forecaster.scale, batches)
        telling = [bool(forecaster.regressions[stop].members) for stop in forecaster.answering]
        forecasts = [
            Checkpoint(
                time=share * model.plant.duration, rmse=_rmse(stop.band.value, stop), predictable=tells
            )
            for share, stop, tells in zip(CHECKPOINTS, ahead[:-1], telling, strict=True)
        ]
        sentences.append(_verdict(f"The final {name}", final))
    statement = " ".join(sentences) or f"{name} cannot be predicted: it was measured in too few batches."
    unit = model.layout.units.get(name)
    return QualitySummary(
        name=name, unit=unit, statement=statement, during=during, final=final, forecasts=forecasts
    )


def _validation(held: HeldOut, regression: Regression, scale: Scale, batches: list[str]) -> Validation:
    samples, band = held.samples, held.band
    checked = np.flatnonzero(np.isfinite(band.value))
    shown = thin(checked, MOST_SHOWN)
    return Validation(
        predictable=bool(regression.members),
        model=regression.choice,
        log_scale=scale.log,
        samples=len(samples.values),
        spread=samples.values.std(ddof=1),
        rmse=_rmse(band.value, held),
        rmse_sensors_only=_rmse(held.sensors_only, held),
        coverage=np.mean(((band.lower <= samples.values) & (samples.values <= band.upper))[checked]),
        held_out=HeldOutValues(
            batch=[batches[index] for index in samples.batches[shown]],
            time=samples.times[shown].tolist(),
            measured=samples.values[shown].tolist(),
            estimated=band.value[shown].tolist(),
            lower=band.lower[shown].tolist(),
            upper=band.upper[shown].tolist(),
        ),
    )


def _rmse(predicted: Array, held: HeldOut) -> float:
    return float(np.sqrt(np.nanmean((predicted - held.samples.values) ** 2)))


def _verdict(subject: str, validation: Validation) -> str:
    if validation.predictable:
        return f"{subject} has an RMSE of {validation.rmse:.3g}, against a spread of {validation.spread:.3g}."
    if np.ptp(validation.held_out.measured) == 0:
        return f"{subject} did not vary in training, so nothing could be learned."
    return f"{subject} cannot be predicted from these readings: no model clearly beats its mean."


def _use_of_labs(model: SensorModel, name: str, validation: Validation) -> str:
    delay = f"{model.layout.lab_delay:.3g} {model.layout.unit or 'time steps'}"
    use = (
        f"The last {PAST_LABS} lab values are inputs"
        if model.trackers[name].informed
        else "Lab values correct the bias"
    )
    alone = f"without them the RMSE is {validation.rmse_sensors_only:.3g}"
    late = f", each from {delay} after its sample" if model.layout.lab_delay else ""
    return f"{use}{late}; {alone}."


def _alignment(model: SensorModel) -> str:
    alignment = model.plant.alignment
    if isinstance(alignment, Clock | Warp):
        return "by the clock" if isinstance(alignment, Clock) else "by time warping"
    return f"by {model.layout.tags[alignment.tag]}"
