import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from dod.curves import Observations, fpca, smooth
from dod.curves.basis import Basis
from dod.errors import InputError

FINE = np.linspace(0, 1, 2001)


def two_waves(scores, t):
    return 1 + t + np.sqrt(2) * (scores[:, :1] * np.sin(np.pi * t) + scores[:, 1:] * np.sin(2 * np.pi * t))


def test_the_basis_and_its_integrals_match_scipy():
    basis = Basis(np.array([0, 0.1, 0.15, 0.6, 1]))
    splines = BSpline(np.pad(basis.knots, 3, mode="edge"), np.eye(basis.size), 3)
    assert basis(FINE) == pytest.approx(splines(FINE))
    for ours, values in (
        (basis.inner_products, splines(FINE)),
        (basis.bending(np.diff(basis.knots)[None] ** -3)[0], splines(FINE, nu=2)),
    ):
        integrals = np.trapezoid(values[:, :, None] * values[:, None], FINE, axis=0)
        assert ours == pytest.approx(integrals, rel=1e-3, abs=1e-5)


def test_the_penalty_has_the_least_gcv_score():
    t = np.linspace(0, 1, 60)
    y = np.random.default_rng(0).normal(np.sin(7 * t), 0.1, (5, 60))
    found = smooth(Observations.of(t, y))
    design = found.basis(t)
    roughness = found.system[0] - design.T @ design

    def score(factor):
        hat = design @ np.linalg.solve(design.T @ design + factor * roughness, design.T)
        return np.sum((y - y @ hat) ** 2) / (60 - hat.trace()) ** 2

    assert score(1) < min(score(0.5), score(2))


@pytest.mark.parametrize("shared", [True, False])
def test_smoothing_removes_noise_and_measures_it(shared):
    rng = np.random.default_rng(0)
    scores, t = rng.normal(size=(300, 2)), FINE[::25] if shared else rng.random((300, 81))
    found = smooth(Observations.of(t, rng.normal(two_waves(scores, t), 0.1)))
    assert np.sqrt(found.noise) == pytest.approx(0.1, rel=0.05)
    assert np.std(found(FINE[100:-100]) - two_waves(scores, FINE[100:-100])) < 0.045


@given(st.lists(st.lists(st.integers(0, 100), min_size=2, max_size=9, unique=True), min_size=1, max_size=4))
def test_lines_stay_straight_at_any_times(rows):
    times = [np.array(row) / 10 for row in rows]
    found = smooth(Observations.of(times, [3 - i * t for i, t in enumerate(times)]))
    for i, t in enumerate(times):
        between = np.linspace(t.min(), t.max(), 9)
        assert found(between)[i] == pytest.approx(3 - i * between, abs=0.01)


@pytest.mark.parametrize("values", [[0, 0.5, 0.8, 1], [0, 1, 0, 0.5], [1, 0.6, 0.3, 0]])
@pytest.mark.parametrize("company", [0, 3])
def test_no_wild_swing_in_a_gap(values, company):
    dense = np.linspace(0, 10, 30)
    times, values = [[0, 0.1, 0.2, 10]] + [dense] * company, [values] + [np.sin(dense) ** 2] * company
    curve = smooth(Observations.of(times, values))(10 * FINE)[0]
    assert curve.min() > -0.3 and curve.max() < 1.3


@pytest.mark.parametrize(
    "times",
    [FINE[::100], FINE[::100] ** 3, [FINE[::100], FINE[::80] ** 2, np.sqrt(FINE[::40])]],
    ids=["even", "uneven", "own"],
)
def test_the_inner_product_is_an_integral_over_time(times):
    rows = times if isinstance(times, list) else [times] * 3
    found = fpca(
        Observations.of(
            times, [a * np.sqrt(2) * np.sin(np.pi * t) for a, t in zip([-1, 0, 1], rows, strict=True)]
        )
    )
    components = found.components(FINE**3)[:3]
    assert found.eigenvalues[0] == pytest.approx(1, abs=0.005)
    assert found.scores[:, 0] == pytest.approx([-1, 0, 1], abs=0.005)
    assert np.trapezoid(components[:, None] * components, FINE**3) == pytest.approx(np.eye(3), abs=2e-3)


def test_sparse_curves_reveal_their_components():
    rng = np.random.default_rng(0)
    scores, t = rng.normal(size=(200, 2)) * [1, 0.5], rng.random((200, 4))
    found = fpca(Observations.of(t, rng.normal(two_waves(scores, t), 0.05)))
    assert found.eigenvalues[:2] == pytest.approx(np.linalg.eigvalsh(np.cov(scores.T))[::-1], rel=0.1)
    assert np.std(found.curves(FINE) - two_waves(scores, FINE)) < 0.15


@pytest.mark.parametrize("times", [[FINE[::200]] * 3, [FINE[::200], FINE[::300], FINE[5:900:99]]])
def test_values_at_the_samples_are_those_of_the_whole_curves(times):
    observations = Observations.of(times, [np.sin(i * t) for i, t in enumerate(times)])
    found, own = fpca(observations), (observations.curve, np.arange(len(observations.time)))
    mean, variance = found.at_samples(observations.curve, observations.time, found.scores, found.scores**2)
    assert mean == pytest.approx(found.curves(observations.time)[own], abs=1e-9)
    assert variance == pytest.approx(
        (found.scores**2 @ found.components(observations.time) ** 2)[own], abs=1e-9
    )


def test_an_unfinished_curve_is_completed_and_known_to_be_less_certain():
    rng, t = np.random.default_rng(0), FINE[::100]
    scores = rng.normal(size=(20, 2))
    values = rng.normal(two_waves(scores, t), 0.01)
    values[0, 11:] = np.nan
    found = fpca(Observations.of(t, values))
    assert found.curves(t)[0] == pytest.approx(two_waves(scores, t)[0], abs=0.15)
    assert found.score_variances[0, 0] > 3 * found.score_variances[1:, 0].max()


@pytest.mark.parametrize(
    "times, values",
    [
        ([5], [[2]]),
        ([0], [[1], [2]]),
        ([0, 1, 2], [[3, 3, 3]] * 4),
        ([[0], [1]], [[0], [0]]),
        ([1, 1, 2], [[1, 3, 2]]),
    ],
)
def test_next_to_no_data_gives_finite_curves(times, values):
    found = fpca(Observations.of(times, values))
    assert found.curves(np.array([0.0, 9.0])) == pytest.approx(
        np.mean(values, axis=1)[:, None] * [1, 1], abs=1e-3
    )
    assert np.isfinite(found.shares).all()


@pytest.mark.parametrize(
    "times, values, message",
    [
        ([0, 1], [], "no curves"),
        ([0, 1], [[1, 2, 3]], "differ in length"),
        ([0, 1], [[1, np.inf]], "finite"),
        ([0, 1], [[1, 2], [np.nan, np.nan]], "Curve 1"),
    ],
)
def test_bad_samples_are_refused(times, values, message):
    with pytest.raises(InputError, match=message):
        Observations.of(times, values)


def test_canadian_temperature_shares(public_data):
    table = np.loadtxt(public_data / "reference" / "canadian_temperature.csv", delimiter=",", skiprows=1)
    observations, published = Observations.of(table[:, 0], table[:, 1:].T), [0.88032, 0.08465, 0.02058]
    assert fpca(observations).shares[:3] == pytest.approx(published, abs=0.006)
    assert fpca(observations, most_knots=365).shares[:3] == pytest.approx(published, abs=0.001)


def test_three_precise_samples_are_not_taken_for_noise():
    times, values = np.array([0.0, 2, 4]), np.outer([1, 1.5, 2], [0, 0.8, 1])
    curve = np.repeat(np.arange(3), 3)
    precise = Observations(curve, np.tile(times, 3), values.ravel(), np.full(9, 0.01**2))
    assert smooth(precise)(times) == pytest.approx(values, abs=0.03)


def test_curves_of_one_sample_stay_flat_under_the_heaviest_penalty():
    rng = np.random.default_rng(0)
    times = [np.linspace(0, 1, 120)] * 20 + [[time] for time in rng.random(200)]
    values = [rng.normal(size=len(own)) for own in times]  # pure noise, so the penalty is at its largest
    curves = smooth(Observations.of(times, values))(np.linspace(0, 1, 9))
    assert curves[20:] == pytest.approx(np.tile(values[20:], 9), abs=0.02)
