"""Which features and regressors a sensor tries."""

from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import BaseEstimator

from dod.errors import InputError
from dod.pls import PLS, VARIANTS, KernelPLS
from dod.sensors.quality.regression import Candidate
from dod.sensors.settings import Settings
from dod.spec.names import unknown
from dod.surrogates import SURROGATES, surrogate_class

WITHIN = (0.6, 0.9)
CLIP = 2.5


@dataclass
class Search:
    settings: Settings
    regressor: Any  # a short name, an estimator, or None to choose
    continuous: bool

    def tracking(self) -> list[Candidate]:
        """For the quality now."""
        if self.continuous:
            return self._crossed([[], ["logs"], ["lags"]])
        few = [["logs"], ["logs", "lags", "summaries"], ["logs", "summaries", "stages"]]
        candidates = self._crossed([[], ["lags"], *few])
        linear = self._crossed(few, linear=True)
        if self.settings.per_phase is None:
            candidates += [replace(each, per_phase=True) for each in linear]
        if self.regressor is None:
            candidates += [replace(each, within=share) for each in linear for share in WITHIN]
        return candidates

    def probes(self) -> list[Candidate]:
        """Quick candidates by which to choose the scale."""
        return self._crossed([[], ["logs"], ["lags"] if self.continuous else ["summaries"]], linear=True)

    def with_labs(self) -> list[Candidate]:
        """For the quality now, from the readings and the last few lab values."""
        linear = self._crossed([[], ["lags"]], linear=True)
        return [replace(each, groups=[*each.groups, "past labs"]) for each in linear]

    def final(self, finished: bool) -> list[Candidate]:
        """For the final quality. The forecasts along the way are many, so they try less."""
        options = [["summaries"], ["stages"], ["trajectory"]] if finished else [["summaries"], ["stages"]]
        # With one value a batch, a single odd batch would steer a fit to features left as they are.
        clipped = [replace(each, clip=CLIP) for each in self._crossed(options, linear=not finished)]
        return clipped + self._crossed([[], ["summaries"]], linear=True)

    def _crossed(self, options: list[list[str]], linear: bool = False) -> list[Candidate]:
        asked, per_phase = self.settings.features, bool(self.settings.per_phase)
        if self.continuous and set(asked or []) - {"logs", "lags"}:
            raise InputError(
                "The log is one continuous run, with no start to count from. "
                "Give only the features logs or lags, or name the batch's column as `batch`."
            )
        return [
            Candidate(["current", *groups], name, estimator, per_phase)
            for groups in (options if asked is None else [list(dict.fromkeys(asked))])
            for name, estimator in self._regressors(linear).items()
        ]

    def _regressors(self, linear: bool) -> dict[str, Any]:
        if self.regressor is None:
            others = {} if linear else {"kernel-pls": KernelPLS()}
            return {"pls": PLS(max_components=40), **others}
        if isinstance(self.regressor, BaseEstimator):
            return {type(self.regressor).__name__: self.regressor}
        if self.regressor not in (names := [*VARIANTS, *SURROGATES]):
            raise InputError(unknown("regressor", self.regressor, names))
        return {self.regressor: (VARIANTS.get(self.regressor) or surrogate_class(self.regressor))()}
