"""Curves from samples: penalised B-spline smoothing and functional principal components."""

from dod.curves.fpca import FPCA, fpca
from dod.curves.observations import Observations
from dod.curves.smoothing import Smoothed, smooth

__all__ = ["FPCA", "Observations", "Smoothed", "fpca", "smooth"]
