"""Which features and regressors a sensor tries."""

from dataclasses import dataclass
from typing import Any

from dod.errors import InputError
from dod.pls import IVSPLS, PLS, VARIANTS, KernelPLS
from dod.sensors.regression import Candidate
from dod.sensors.settings import Settings
from dod.spec.names import unknown
from dod.surrogates import SURROGATES, surrogate_class


@dataclass
class Search:
    settings: Settings
    regressor: Any  # a short name, an estimator, or None to choose
    continuous: bool

    def tracking(self) -> list[Candidate]:
        """For the quality now."""
        if self.continuous:
            return self._crossed([[], ["lags"]])
        options = [[], ["lags"], ["summaries"], ["lags", "summaries"], ["summaries", "stages"]]
        candidates = self._crossed(options)
        if self.settings.per_phase is None:
            linear = self._crossed([[], ["lags", "summaries"]], linear=True)
            candidates += [Candidate(each.groups, each.name, each.estimator, True) for each in linear]
        return candidates

    def with_labs(self) -> list[Candidate]:
        """For the quality now, from the readings and the last few lab values."""
        linear = self._crossed([[], ["lags"]], linear=True)
        return [
            Candidate([*each.groups, "past labs"], each.name, each.estimator, each.per_phase)
            for each in linear
        ]

    def final(self, finished: bool) -> list[Candidate]:
        """For the final quality. The forecasts along the way are many, so they try less."""
        if finished:
            return self._crossed([[], ["summaries"], ["stages"]])
        return self._crossed([[], ["summaries"], ["stages"]], linear=True)

    def _crossed(self, options: list[list[str]], linear: bool = False) -> list[Candidate]:
        asked, per_phase = self.settings.features, bool(self.settings.per_phase)
        if self.continuous and set(asked or []) - {"lags"}:
            raise InputError(
                "Summaries and stages count from a batch's start. A continuous run has only lags."
            )
        return [
            Candidate(["current", *groups], name, estimator, per_phase)
            for groups in (options if asked is None else [list(dict.fromkeys(asked))])
            for name, estimator in self._regressors(linear).items()
        ]

    def _regressors(self, linear: bool) -> dict[str, Any]:
        if self.regressor is None:
            others = {} if linear else {"ivs-pls": IVSPLS(), "kernel-pls": KernelPLS()}
            return {"pls": PLS(max_components=40), **others}
        if not isinstance(self.regressor, str):
            return {type(self.regressor).__name__: self.regressor}
        if self.regressor not in (names := [*VARIANTS, *SURROGATES]):
            raise InputError(unknown("regressor", self.regressor, names))
        return {self.regressor: (VARIANTS.get(self.regressor) or surrogate_class(self.regressor))()}
