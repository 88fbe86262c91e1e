from itertools import islice

import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris, make_friedman1
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from dod import parallel
from dod.errors import InputError
from dod.surrogates import GEP, GeneticSearchCV, RBFNetwork
from dod.surrogates.genetic.algorithm import evolve, roulette, tournament
from dod.surrogates.genetic.brood import Broods
from dod.surrogates.genetic.genes import SettingsGenome

X, Y = make_friedman1(40, 5, noise=0.3, random_state=0)


class Bowl(BaseEstimator):
    """Scores best at rate 0.03, count 7 and shape "b", whatever the data."""

    def __init__(self, rate=1.0, count=1, shape="a"):
        self.rate, self.count, self.shape = rate, count, shape

    def fit(self, X, y):
        if self.count == 13:
            raise ValueError("unlucky")
        return self

    def score(self, X, y):
        return -(np.log10(self.rate / 0.03) ** 2) - (self.count - 7) ** 2 / 20 - (self.shape != "b")


@pytest.mark.parametrize("selection", ["tournament", "roulette"])
def test_finds_real_whole_and_categorical_genes(selection):
    space = {"rate": (1e-5, 10.0), "count": (1, 20), "shape": ["a", "b", "c"]}
    search = GeneticSearchCV(Bowl(), space, generations=15, selection=selection, cv=2).fit(X, Y)
    assert search.best_params_ == {"rate": pytest.approx(0.03, rel=0.15), "count": 7, "shape": "b"}
    assert len(search.history_) == 15
    assert np.all(np.diff(search.history_) <= 0)
    assert search.history_[-1] == pytest.approx(-search.best_score_)


def test_genes_cover_their_ranges():
    space = {"log": (1e-3, 1e3), "whole": (1, 3), "drawn": stats.randint(5, 7), "choice": (None, "x", 2)}
    genome, rng = SettingsGenome(space, 0.8, 0.5), np.random.default_rng(0)
    children = genome.breed(genome.random(400, rng), genome.random(400, rng), rng)
    values = {name: [genome.decode(child)[name] for child in children] for name in space}
    assert 1e-3 <= min(values["log"]) < 0.3 < np.median(values["log"]) < 3 < max(values["log"]) <= 1e3
    assert [set(values[name]) for name in ("whole", "drawn", "choice")] == [{1, 2, 3}, {5, 6}, {None, "x", 2}]


@pytest.mark.parametrize("select", [tournament, roulette])
def test_selection_favours_small_errors(select):
    picks = np.bincount(select(np.array([-3, -2, 5, np.inf]), 4000, np.random.default_rng(0)), minlength=4)
    assert np.all(np.diff(picks) < 0)


def test_broods_give_better_children_than_plain_breeding():
    genome, rng = SettingsGenome({"a": (0.0, 1.0), "b": (0.0, 1.0)}, 0.8, 0.5), np.random.default_rng(0)
    broods, parents = Broods(genome), genome.random(40, rng)

    def errors(chromosomes):
        return np.sum((chromosomes - 0.3) ** 2, axis=1)

    broods.remember(parents, np.where(parents[:, 0] > 0.9, np.inf, errors(parents)))
    plain, screened = (errors(kind.breed(parents, parents[::-1], rng)).mean() for kind in (genome, broods))
    assert screened < plain / 2


def test_the_elite_pass_on_unchanged():
    genome = SettingsGenome({"a": (0.0, 1.0)}, 1, 1)
    search = evolve(genome, lambda c: (c[:, 0], c), population=6, elite=2, selection="roulette", seed=0)
    first, second = islice(search, 2)
    assert set(first.errors[:2]) <= set(second.errors)


def test_scores_are_scikit_learns_and_losers_are_abandoned():
    search = GeneticSearchCV(Ridge(), {"alpha": (1e-3, 1e3)}, population=8, generations=4, cv=KFold(4))
    search.fit(X, Y)
    scores = cross_val_score(search.best_estimator_, X, Y, cv=KFold(4), scoring="neg_mean_squared_error")
    assert search.best_score_ == pytest.approx(scores.mean())
    assert search.best_score_ == search.cv_results_["mean_test_score"].max()
    assert len(search.cv_results_["params"]) < search.n_trials_


def test_a_classifier():
    x, y = load_iris(return_X_y=True)
    search = GeneticSearchCV(KNeighborsClassifier(), {"n_neighbors": (1, 90)}, population=5, generations=2)
    assert search.fit(x, y).score(x, y) > 0.93
    assert search.predict_proba(x).shape == (150, len(search.classes_))


def test_ga_svr_and_ga_rbf_are_ready_made():
    small = {"population": 5, "generations": 2, "cv": 3}
    assert set(GeneticSearchCV(**small).fit(X, Y).best_params_) == {"C", "epsilon", "width"}
    genes = GeneticSearchCV(RBFNetwork(), **small).fit(X, Y).best_params_
    assert set(genes) == {"goal", "spread", "max_neurons", "step"}


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (GeneticSearchCV(Ridge()), "Give a space"),
        (GeneticSearchCV(Ridge(), {"alpha": (2.0, 1.0)}), "Cannot search alpha"),
        (GeneticSearchCV(Ridge(), {"alpah": (1.0, 2.0)}), "alpah"),
        (GeneticSearchCV(Bowl(), {"count": [13]}), "unlucky"),
        (GeneticSearchCV(population=2, elite=2), "elite"),
        (GeneticSearchCV(selection="lottery"), "tournament"),
    ],
)
def test_bad_searches_are_refused(search, message):
    with pytest.raises(InputError, match=message):
        search.fit(X, Y)


def test_workers_change_nothing(monkeypatch):
    def results():
        search = GeneticSearchCV(RBFNetwork(), population=6, generations=3, cv=3).fit(X, Y)
        return search.cv_results_["params"], search.history_.tolist(), GEP(generations=3).fit(X, Y).formula_

    alone = results()
    monkeypatch.setattr(parallel, "TASK_SECONDS", 1e-6)  # so that even this little work travels
    local = {"processes": False, "host": "127.0.0.1", "protocol": "tcp://"}
    local |= dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
        parallel.using(client),
    ):
        assert results() == alone
        assert {"cross-validate", "formulas"} <= set(cluster.scheduler.task_prefixes)
