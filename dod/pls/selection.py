"""PLS on fewer variables: chosen component by component, or compressed by wavelets."""

from typing import Any

import numpy as np
import pywt

from dod.arrays import Array
from dod.errors import InputError
from dod.pls.linear import LinearScores, Variant
from dod.pls.table import Holdout

THRESHOLDS = (0.0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8)
VARIANCE_SHARES = (0.99, 0.999, 0.9999)


class IVSPLS(LinearScores):
    """Interactive variable selection (Lindgren and others, 1994).

    In each component, weights below `threshold` times the largest are set to zero. The loadings are kept, so
    a variable dropped from one component can enter the next. None chooses the threshold by PRESS.
    `support_` marks the variables in use.
    """

    _own_setting = "threshold"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        threshold: float | None = None,
        scale: bool = True,
        max_components: int = 20,
        cv: Any = None,
    ) -> None:
        super().__init__(n_components, scale=scale, max_components=max_components, cv=cv)
        self.threshold = threshold

    def _learn(self, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"threshold is a share of the largest weight, 0 to 1, not {self.threshold}.")

        def variant(threshold: float) -> Variant:
            self.threshold_ = threshold
            return Variant(inputs, self.scale, threshold=threshold)

        self._fit_best(THRESHOLDS if self.threshold is None else [self.threshold], variant, targets, folds)
        self.support_ = self.x_weights_.any(axis=1)


class WaveletPLS(LinearScores):
    """PLS on the wavelet coefficients of spectra that vary most (Trygg and Wold, 1998).

    `n_coefficients` are kept; None chooses by PRESS among the counts that hold 99% to 99.99% of the variance.
    `kept_` are their positions in the transform. Weights and loadings refer to those coefficients.
    """

    _own_setting = "n_coefficients"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        wavelet: str = "sym4",
        n_coefficients: int | None = None,
        scale: bool = False,
        max_components: int = 20,
        cv: Any = None,
    ) -> None:
        super().__init__(n_components, scale=scale, max_components=max_components, cv=cv)
        self.wavelet = wavelet
        self.n_coefficients = n_coefficients

    def _learn(self, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        if self.wavelet not in pywt.wavelist(kind="discrete"):
            raise InputError(f"{self.wavelet!r} is not a discrete wavelet. Try 'sym4', 'db2' or 'haar'.")
        if self.n_coefficients is not None and self.n_coefficients < 1:
            raise InputError(f"n_coefficients must be 1 or more, not {self.n_coefficients}.")
        coefficients = self._transformed(inputs)
        variances = coefficients.var(axis=0)
        order = np.argsort(-variances, kind="stable")
        needed = np.searchsorted(variances[order].cumsum(), np.multiply(VARIANCE_SHARES, variances.sum()))

        def variant(count: int) -> Variant:
            self.kept_ = np.sort(order[:count])
            return Variant(coefficients[:, self.kept_], self.scale)

        counts = [self.n_coefficients] if self.n_coefficients else sorted(set(needed + 1))
        self._fit_best(counts, variant, targets, folds)

    def _columns(self, inputs: Array) -> Array:
        return self._transformed(inputs)[:, self.kept_]

    def _transformed(self, spectra: Array) -> Array:
        return np.hstack(pywt.wavedec(np.array(spectra), self.wavelet, mode="periodization", axis=1))
