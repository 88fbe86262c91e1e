"""The PLS family as scikit-learn estimators. Each tunes itself when built with no arguments.

core.py    the one PLS recursion, on the folds of table.py
press.py   cross-validation without refitting
base.py    what every estimator shares

The estimators are in linear.py, selection.py, blocks.py, expanded.py and nonlinear.py (with inner.py).
"""

from dod.pls.blocks import HierarchicalPLS, MultiblockPLS
from dod.pls.expanded import INLR, ExpandedPLS, KernelPLS
from dod.pls.linear import PLS
from dod.pls.nonlinear import NNPLS, QPLS, LocalLinearPLS, NonlinearPLS, SplinePLS
from dod.pls.selection import IVSPLS, WaveletPLS

VARIANTS = {
    "pls": PLS,
    "ivs-pls": IVSPLS,
    "wavelet-pls": WaveletPLS,
    "multiblock-pls": MultiblockPLS,
    "hierarchical-pls": HierarchicalPLS,
    "expanded-pls": ExpandedPLS,
    "inlr": INLR,
    "kernel-pls": KernelPLS,
    "qpls": QPLS,
    "local-linear-pls": LocalLinearPLS,
    "spline-pls": SplinePLS,
    "nnpls": NNPLS,
}

__all__ = [
    "VARIANTS",
    "INLR",
    "IVSPLS",
    "NNPLS",
    "PLS",
    "QPLS",
    "ExpandedPLS",
    "HierarchicalPLS",
    "KernelPLS",
    "LocalLinearPLS",
    "MultiblockPLS",
    "NonlinearPLS",
    "SplinePLS",
    "WaveletPLS",
]
