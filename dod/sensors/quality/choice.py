"""The choice among candidates, by their errors on held-out batches."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dod.arrays import Array
from dod.designs.folds import held_out
from dod.parallel import run_tasks
from dod.scaling import divide
from dod.sensors.quality.regression import Candidate, Member, Regression, Samples

MOST_AVERAGED = 4
CLOSE = 1.2  # cross-validation cannot tell mean squares this close apart, so all of them are averaged
FEWEST_CHECKED = 6


def cross_validate(candidates: list[Candidate], samples: Samples) -> Array:
    """(candidates, n): held-out values, NaN where no fold checks."""
    seconds = max(0.02, len(samples.values) / 1000)
    return np.array(run_tasks(partial(_held_out, samples), candidates, name="choose-sensor", seconds=seconds))


class Contest:
    """The candidates' held-out values, from which winners can be picked for more than one purpose."""

    def __init__(self, candidates: list[Candidate], samples: Samples) -> None:
        self.samples, values = samples, samples.values
        self.baseline = held_out(
            lambda fit, check: np.full(len(check), values[fit].mean()), samples.folds(), len(values)
        )
        enough = np.ptp(values) > 0 and np.isfinite(self.baseline).sum() >= FEWEST_CHECKED
        self.candidates = candidates if enough else []
        self.predicted = cross_validate(self.candidates, samples)

    def winner(self, remaining: Callable[[Array], Array] = np.asarray) -> tuple[Regression, Array]:
        """The best candidate, or the mean of the best few if that does better, and its held-out values.

        Errors are judged by what `remaining` leaves of them. If the winner does not clearly beat the mean of
        the training values, the answer is that mean.
        """
        samples = self.samples
        nothing = Regression(float(samples.values.mean()), self._rmse(self.baseline))
        if not self.candidates:
            return nothing, self.baseline

        def losses(predicted: Array) -> Array:
            return np.array([np.nanmean(remaining(samples.values - each) ** 2) for each in predicted])

        each_loss = losses(self.predicted)
        order = np.argsort(each_loss, kind="stable")[:MOST_AVERAGED]
        averages = np.cumsum(self.predicted[order], axis=0) / np.arange(1, len(order) + 1)[:, None]
        best = max(losses(averages).argmin(), np.sum(each_loss[order] <= CLOSE * each_loss.min()) - 1)
        errors, of_the_mean = (remaining(samples.values - each) for each in (averages[best], self.baseline))
        if not _beats(errors, of_the_mean, samples):
            return nothing, self.baseline
        chosen = [self.candidates[index] for index in order[: best + 1]]
        members = run_tasks(partial(Member.fit, samples=samples), chosen, name="fit-sensor", seconds=0.05)
        choice = ("the mean of: " if best else "") + "; ".join(map(str, chosen))
        return Regression(nothing.mean, self._rmse(averages[best]), members, choice), averages[best]

    def _rmse(self, predicted: Array) -> float:
        return float(np.sqrt(np.nanmean((predicted - self.samples.values) ** 2)))


def _held_out(samples: Samples, candidate: Candidate) -> Array:
    def predict(fit: Array, check: Array) -> Array:
        checked = samples.where(check)
        return Member.fit(candidate, samples.where(fit)).predict(checked.features, checked.phases)

    return held_out(predict, samples.folds(), len(samples.values))


def _beats(errors: Array, baseline: Array, samples: Samples) -> bool:
    """Whether the gain is a tenth of the variance or more, and not the luck of a few batches."""
    checked = np.isfinite(baseline)
    before, after = baseline[checked] ** 2, errors[checked] ** 2
    share = divide(before.sum() - after.sum(), before.sum())
    units = np.arange(len(before)) * 10 // len(before) if samples.continuous else samples.batches[checked]
    gains = np.bincount(np.unique(units, return_inverse=True)[1], before - after)
    return bool(share > 0.5 or (share > 0.1 and gains.mean() > 1.3 * gains.std() / np.sqrt(len(gains))))
