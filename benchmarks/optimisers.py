"""Other Bayesian optimisers behind one face. They see a single number a run, and points of the unit cube."""

import logging
import warnings

import numpy as np

# A factor is a number from 0 to 1 or, where `levels` gives its count, a category coded as (i + 0.5) / count.
Levels = dict[int, int]


class BoTorch:
    """qLogNoisyExpectedImprovement on the default SingleTaskGP, or MixedSingleTaskGP with categories."""

    def __init__(self, x: np.ndarray, y: np.ndarray, levels: Levels, seed: int):
        import torch
        from botorch.fit import fit_gpytorch_mll
        from botorch.models import MixedSingleTaskGP, SingleTaskGP
        from gpytorch.mlls import ExactMarginalLogLikelihood

        warnings.simplefilter("ignore")
        torch.manual_seed(seed)
        self.x, self.levels = torch.tensor(x), levels
        data = (self.x, torch.tensor(y)[:, None])
        self.model = MixedSingleTaskGP(*data, cat_dims=list(levels)) if levels else SingleTaskGP(*data)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(self.model.likelihood, self.model))

    def propose(self, count: int) -> np.ndarray:
        from botorch.acquisition.logei import qLogNoisyExpectedImprovement

        return self._optimise(qLogNoisyExpectedImprovement(self.model, self.x), count)

    def recommend(self) -> np.ndarray:
        from botorch.acquisition import PosteriorMean

        return self._optimise(PosteriorMean(self.model), 1)

    def _optimise(self, acquisition, count: int) -> np.ndarray:
        import torch
        from botorch.optim import optimize_acqf, optimize_acqf_mixed

        bounds = torch.tensor([[0.0], [1.0]], dtype=torch.double).repeat(1, self.x.shape[1])
        search = {"bounds": bounds, "q": count, "num_restarts": 10, "raw_samples": 512}
        if not self.levels:
            return optimize_acqf(acquisition, sequential=True, **search)[0].numpy()
        fixed = [{column: code} for column, size in self.levels.items() for code in _codes(size)]
        return optimize_acqf_mixed(acquisition, fixed_features_list=fixed, **search)[0].numpy()


class BayBE:
    """A campaign with the default Bayesian recommender."""

    def __init__(self, x: np.ndarray, y: np.ndarray, levels: Levels, seed: int):
        import pandas as pd
        import torch
        from baybe import Campaign
        from baybe.parameters import CategoricalParameter, NumericalContinuousParameter
        from baybe.searchspace import SearchSpace
        from baybe.targets import NumericalTarget

        warnings.simplefilter("ignore")
        torch.manual_seed(seed)
        np.random.seed(seed)
        self.names = [f"x{column}" for column in range(x.shape[1])]
        table = pd.DataFrame(x, columns=self.names).assign(y=y)
        parameters = [NumericalContinuousParameter(name, (0, 1)) for name in self.names]
        for column, size in levels.items():
            name = self.names[column]
            parameters[column] = CategoricalParameter(name, [str(code) for code in _codes(size)])
            table[name] = table[name].map(str)
        self.campaign = Campaign(SearchSpace.from_product(parameters), NumericalTarget("y").to_objective())
        self.campaign.add_measurements(table)

    def propose(self, count: int) -> np.ndarray:
        return self.campaign.recommend(count)[self.names].to_numpy(float)

    def recommend(self) -> np.ndarray:
        from baybe.recommenders import BotorchRecommender

        campaign, greedy = self.campaign, BotorchRecommender(acquisition_function="PM")
        found = greedy.recommend(1, campaign.searchspace, campaign.objective, campaign.measurements)
        return found[self.names].to_numpy(float)


class Optuna:
    """GPSampler, which allows for the trials still running when it is asked for a batch."""

    def __init__(self, x: np.ndarray, y: np.ndarray, levels: Levels, seed: int):
        import optuna
        from optuna.distributions import CategoricalDistribution, FloatDistribution

        warnings.simplefilter("ignore")
        optuna.logging.set_verbosity(logging.ERROR)
        self.space = {
            str(c): CategoricalDistribution(_codes(levels[c])) if c in levels else FloatDistribution(0, 1)
            for c in range(x.shape[1])
        }
        sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=1)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        for row, value in zip(x.tolist(), y, strict=True):
            params = dict(zip(self.space, row, strict=True))
            self.study.add_trial(
                optuna.trial.create_trial(params=params, distributions=self.space, value=value)
            )

    def propose(self, count: int) -> np.ndarray:
        return np.array([self._point(self.study.ask(self.space)) for _ in range(count)])

    def recommend(self) -> np.ndarray:
        return np.array([self._point(self.study.best_trial)])

    def _point(self, trial) -> list[float]:
        return [trial.params[name] for name in self.space]


def _codes(size: int) -> list[float]:
    return [(level + 0.5) / size for level in range(size)]


PEERS = {"BayBE": BayBE, "BoTorch": BoTorch, "Optuna": Optuna}
