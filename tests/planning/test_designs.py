import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from dod.designs.classical import box_behnken, central_composite, factorial, fractional
from dod.designs.space_filling import farthest_first, latin_hypercube, sobol, space_filling
from dod.errors import InputError, LimitError


def resolution(design):
    """The fewest factors whose product is constant."""
    signs = 2 * design - 1
    for size in range(1, design.shape[1] + 1):
        for word in itertools.combinations(range(design.shape[1]), size):
            if abs(signs[:, word].prod(axis=1).sum()) == len(design):
                return size
    return np.inf


@given(st.integers(1, 20), st.integers(1, 6), st.sampled_from([latin_hypercube, space_filling]))
def test_hypercubes_have_one_run_in_every_slice(runs, factors, design):
    x = design(runs, factors, np.random.default_rng(0))
    assert (np.sort((x * runs).astype(int), axis=0) == np.arange(runs)[:, None]).all()


def test_space_filling_runs_lie_further_apart_than_in_any_of_many_random_hypercubes():
    rng = np.random.default_rng(0)
    random = max(pdist(latin_hypercube(16, 4, rng)).min() for _ in range(200))
    assert pdist(space_filling(16, 4, rng)).min() > random


def test_sobol_points_fill_every_cell_of_a_grid():
    x = sobol(16, 2, np.random.default_rng(0))
    assert len(np.unique((4 * x).astype(int), axis=0)) == 16


def test_farthest_first_fills_the_widest_gaps():
    line = np.linspace(0, 1, 9)[:, None]
    assert farthest_first(line, line[:1], 2) == [8, 4]


def test_factorial_lists_every_combination():
    assert factorial([2, 3]).tolist() == [[0, 0], [0, 0.5], [0, 1], [1, 0], [1, 0.5], [1, 1]]


@pytest.mark.parametrize(
    ("factors", "runs", "best"),
    [
        (3, 4, 3),
        (4, 8, 4),
        (5, 16, 5),
        (6, 16, 4),
        (6, 32, 6),
        (7, 8, 3),
        (8, 16, 4),
        (8, 64, 5),
        (15, 16, 3),
    ],
)
def test_fractions_reach_the_highest_resolution_there_is(factors, runs, best):
    design = fractional(factors, runs)
    assert design.shape == (runs, factors)
    assert resolution(design) == best


def test_the_default_fraction_is_the_smallest_of_resolution_four():
    assert [len(fractional(factors)) for factors in range(1, 10)] == [2, 4, 8, 8, 16, 16, 16, 16, 32]


@pytest.mark.parametrize("factors", [3, 4, 5, 6])
def test_response_surface_designs_determine_a_quadratic(factors):
    for x in (central_composite(factors), central_composite(factors, True), box_behnken(factors)):
        pairs = itertools.combinations_with_replacement([np.ones(len(x)), *x.T], 2)
        terms = np.array([a * b for a, b in pairs])
        assert np.linalg.matrix_rank(terms) == len(terms)
        assert (x.min(), x.max()) == (0, 1)


def test_the_central_composite_is_rotatable_and_the_face_centred_has_three_levels():
    x = 2 * central_composite(3) - 1
    assert (x[:, 0] ** 4).sum() == pytest.approx(3 * (x[:, 0] ** 2 * x[:, 1] ** 2).sum())
    assert np.unique(central_composite(3, face_centred=True)).tolist() == [0, 0.5, 1]


def test_impossible_designs_are_refused():
    with pytest.raises(LimitError, match="limit is 4,096"):
        factorial([30] * 10)
    with pytest.raises(InputError, match="at least 8 runs"):
        fractional(5, 4)
    with pytest.raises(InputError, match="at least 3"):
        box_behnken(2)
