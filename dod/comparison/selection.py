"""Ranking and selecting inputs by principal component analysis."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

from dod.errors import InputError
from dod.estimators import finite_table
from dod.scaling import standardised


class Selection(BaseModel):
    """Inputs are column numbers, counted from 0."""

    shares: list[float] = Field(description="Of the variance, for each principal component")
    contributions: list[float] = Field(description="Of each input to the components that were kept")
    ranking: list[int] = Field(description="All inputs, most telling first")
    selected: list[int] = Field(description="The head of the ranking: one input for each kept component")


def select_inputs(X: ArrayLike, contribution: float = 0.85) -> Selection:
    """As many inputs as it takes principal components to reach a cumulative `contribution` of the variance.

    Each next input is the one that explains most of what those before it leave of these components, so of
    two inputs that say the same, only one is taken. The target plays no part.
    """
    x = finite_table(X)
    if not 0 < contribution <= 1:
        raise InputError(f"The contribution is {contribution}, but must be a share above 0 and at most 1.")
    if not np.any(x != x[:1]):
        raise InputError("PCA needs a table in which some column varies.")
    _, singular, loadings = np.linalg.svd(standardised(x), full_matrices=False)
    shares = singular**2 / np.sum(singular**2)
    count = int(np.searchsorted(np.cumsum(shares), contribution - 1e-12)) + 1
    columns = singular[:, None] * loadings  # the standardised inputs, in the basis of the components
    contributions = shares[:count] @ loadings[:count] ** 2

    selected: list[int] = []
    for _ in range(count):
        lengths = np.sum(columns**2, axis=0)
        explained = np.sum((columns[:count].T @ columns[:count]) ** 2, axis=0)
        selected.append(int(np.argmax(explained / np.where(lengths > 1e-9, lengths, np.inf))))
        direction = columns[:, selected[-1]] / np.sqrt(lengths[selected[-1]])
        columns = columns - np.outer(direction, direction @ columns)
    rest = [int(j) for j in np.argsort(-contributions, kind="stable") if j not in selected]
    return Selection(
        shares=shares.tolist(),
        contributions=contributions.tolist(),
        ranking=selected + rest,
        selected=selected,
    )
