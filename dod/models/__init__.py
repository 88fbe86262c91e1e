"""From conditions to curves.

model.py       fit a study's runs; predict
readings.py    runs -> samples, with noise.py, thinning.py and transforms.py
candidate.py   what a kind of model must answer; the kinds are clock/, fpca.py, drsm.py and hybrid.py
auto.py        which kinds to try, and their weights
validation.py  the true errors behind the misses of cross-validation
response.py    the calibrated distribution that all planning uses
"""

from dod.models.model import Model, fit
from dod.models.response import ResponseModel

__all__ = ["Model", "ResponseModel", "fit"]
