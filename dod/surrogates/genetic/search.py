"""A genetic search for the settings of any scikit-learn estimator."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dod.arrays import Array
from dod.designs.folds import Fold, folds_from
from dod.errors import InputError
from dod.estimators import checked
from dod.parallel import report
from dod.surrogates.base import require_count, require_range
from dod.surrogates.genetic.algorithm import evolve
from dod.surrogates.genetic.brood import Broods
from dod.surrogates.genetic.genes import SettingsGenome
from dod.surrogates.genetic.race import Course, Race, Trial
from dod.surrogates.svr import SVR


def _offers(method: str) -> Callable[["GeneticSearchCV"], bool]:
    return lambda search: hasattr(getattr(search, "best_estimator_", search._template()), method)


class GeneticSearchCV(MetaEstimatorMixin, BaseEstimator):
    """Evolves the settings in `space` for the best cross-validated score, then fits them to all rows.

    `space` maps a setting to a range `(low, high)`, a list of choices or a SciPy distribution. Left out, it
    is the estimator's own: `GeneticSearchCV(SVR())` is GA-SVR, which is also the default, and
    `GeneticSearchCV(RBFNetwork())` is GA-RBF. `scoring` is scikit-learn's; for a regressor it defaults to
    the negated mean squared error. The `elite` best, by default a third, pass on unchanged.
    Generations run on Dask when there is a client.

    After fitting: `best_estimator_`, `best_params_`, `best_score_`, `history_` (the least error, which is
    the negated score, of each generation) and `cv_results_` (the settings that were scored on every fold).
    """

    def __init__(
        self,
        estimator: Any = None,
        space: Mapping[str, Any] | None = None,
        *,
        population: int = 20,
        generations: int = 10,
        crossover: float = 0.8,
        mutation: float = 0.5,
        selection: str = "tournament",
        elite: int | None = None,
        scoring: Any = None,
        cv: Any = 5,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.population = population
        self.generations = generations
        self.crossover = crossover
        self.mutation = mutation
        self.selection = selection
        self.elite = elite
        self.scoring = scoring
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        require_count(self, 2, 1e6, "population")
        require_count(self, 1, 1e6, "generations")
        require_range(self, 0, 1, "crossover", "mutation")
        genome = SettingsGenome(self._space(X, y), self.crossover, self.mutation)
        X, y, groups = indexable(*checked(self, X, y, skip_check_array=True), groups)
        race = Race(Course(self._template(), X, y, self._folds(X, y, groups), self._scorer()))
        self.history_ = self._evolve(genome, race)
        self.n_trials_ = len(race.trials)
        self._keep_results(race.finished())
        self.best_estimator_ = clone(self._template()).set_params(**clone(self.best_params_, safe=False))
        self.best_estimator_.fit(X, y)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    @available_if(_offers("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X)

    def score(self, X: Any, y: Any = None) -> float:
        """By `scoring` if it is given, and otherwise the estimator's own score: R² for a regressor."""
        check_is_fitted(self)
        return check_scoring(self.best_estimator_, self.scoring)(self.best_estimator_, X, y)

    @property
    def classes_(self) -> Array:
        return self.best_estimator_.classes_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._template())
        for name in ("estimator_type", "input_tags", "target_tags", "regressor_tags", "classifier_tags"):
            setattr(tags, name, getattr(inner, name))
        return tags

    def _template(self) -> Any:
        return SVR() if self.estimator is None else self.estimator

    def _space(self, X: Any, y: Any) -> Mapping[str, Any]:
        if self.space is not None:
            return self.space
        template = self._template()
        if not hasattr(template, "search_space"):
            raise InputError(f"Give a space to search for {template!r}, such as {{'alpha': (0.01, 10.0)}}.")
        x, _ = checked(self, X, y, y_numeric=True)
        return template.search_space(*x.shape)

    def _scorer(self) -> Any:
        # R² is undefined on a fold of one row, and erratic on a few.
        regressor = get_tags(self._template()).estimator_type == "regressor"
        return check_scoring(
            self._template(), self.scoring or ("neg_mean_squared_error" if regressor else None)
        )

    def _folds(self, X: Any, y: Any, groups: Any) -> list[Fold]:
        stratify = isinstance(self.cv, int) and groups is None and is_classifier(self._template())
        folds = folds_from(StratifiedKFold(self.cv) if stratify else self.cv, X, y, groups)
        if not folds:
            raise InputError("Cannot cross-validate 1 sample or 1 group. Give more rows.")
        return folds

    def _evolve(self, genome: SettingsGenome, race: Race) -> Array:
        broods = Broods(genome)

        def evaluate(chromosomes: Array) -> tuple[Array, Array]:
            errors = race.errors([genome.decode(chromosome) for chromosome in chromosomes])
            broods.remember(chromosomes, errors)
            return errors, chromosomes

        generations = evolve(
            broods,
            evaluate,
            population=self.population,
            elite=(self.population + 2) // 3 if self.elite is None else self.elite,
            selection=self.selection,
            seed=self.random_state,
        )
        history = []
        for generation in islice(generations, self.generations):
            race.require_a_finisher()
            history.append(generation.errors[0])
            report("generations", len(history), self.generations)
        return np.array(history)

    def _keep_results(self, trials: list[Trial]) -> None:
        scores = np.array([trial.scores for trial in trials])
        means = scores.mean(axis=1)
        self.cv_results_ = {
            "params": [trial.settings for trial in trials],
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": rankdata(-means, method="min"),
        }
        self.best_index_ = int(means.argmax())
        self.best_params_, self.best_score_ = trials[self.best_index_].settings, float(means.max())
