"""Multiblock PLS against process-improve: the largest gap in each of three results."""

import numpy as np
import pandas as pd
from process_improve.multivariate.methods import MBPLS

from benchmarks.timing import print_table
from dod.pls import MultiblockPLS

BLOCKS = {"materials": range(0, 4), "process": range(4, 14), "spectra": range(14, 44)}


def compare(targets):
    rng = np.random.default_rng(targets)
    latent = rng.normal(size=(60, 4))
    x = latent @ rng.normal(size=(4, 44)) + rng.normal(size=(60, 44))
    y = latent @ rng.normal(size=(4, targets)) + 0.3 * rng.normal(size=(60, targets))
    ours = MultiblockPLS(3, blocks=BLOCKS).fit(x, y)
    blocks = {name: pd.DataFrame(x)[list(columns)] for name, columns in BLOCKS.items()}
    theirs = MBPLS(n_components=3, tol=1e-14).fit(blocks, pd.DataFrame(y))
    pairs = [
        (ours.predict(x), theirs.predictions_),
        (np.abs(ours.super_weights_), np.abs(theirs.super_weights_)),
        (len(BLOCKS) * ours.block_importances_, theirs.super_vip_**2),
    ]
    return targets, *(f"{np.abs(mine - np.asarray(other)).max():.0e}" for mine, other in pairs)


if __name__ == "__main__":
    print_table(["Targets", "Predictions", "Super weights", "Block importances"], map(compare, (1, 3)))
