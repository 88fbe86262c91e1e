"""Other libraries' models of whole curves, behind one signature.

Each takes features (n, f) in the unit cube, times (m,) and values (n, m) with NaN for gaps, and gives the
curves (k, len(new_times)) at new features (k, f). The settings are the best of those tried on the
tuning processes.
"""

import warnings

import numpy as np
from scipy.interpolate import CubicSpline

MOST_MODES = 6


def podi(features, times, values, new_features, new_times):
    """SMT's proper orthogonal decomposition with Kriging. It is given centred curves, and estimates noise."""
    from smt.applications import PODI

    values = _filled(times, values)
    mean = values.mean(axis=0)
    shares = np.linalg.svd(values - mean, compute_uv=False) ** 2
    modes = min(MOST_MODES, int(np.searchsorted(np.cumsum(shares) / shares.sum(), 0.9999)) + 1)
    settings = {
        "corr": "squar_exp",
        "eval_noise": True,
        "noise0": [1e-4],
        "n_start": 1,
        "theta0": [0.03],
        "hyper_opt": "Cobyla",
    }
    model = PODI()
    with warnings.catch_warnings(action="ignore"):
        model.compute_pod((values - mean).T, n_modes=modes, seed=0)
        model.set_interp_options("KRG", [settings])
        model.set_training_values(features)
        model.train()
        return CubicSpline(times, model.predict_values(new_features).T + mean, axis=1)(new_times)


def latent_kronecker(features, times, values, new_features, new_times):
    """BoTorch's LatentKroneckerGP, with BoTorch's usual prior on length scales, and exact solves."""
    import gpytorch
    import torch
    from botorch.models.latent_kronecker_gp import LatentKroneckerGP
    from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
    from botorch.optim.fit import fit_gpytorch_mll_scipy

    class Complete(LatentKroneckerGP):
        """Without gaps the mask does nothing but hide the Kronecker product from GPyTorch's fast solver."""

        def forward(self, *inputs):
            prior = super().forward(*inputs)
            if not self.training or not self.mask_valid.all():
                return prior
            return gpytorch.distributions.MultivariateNormal(prior.mean, prior.lazy_covariance_matrix.base)

    def scaled(t):
        return torch.tensor((t - times[0]) / np.ptp(times))[:, None]

    torch.set_num_threads(1)
    torch.manual_seed(0)
    mean, scale = np.nanmean(values), np.nanstd(values)
    noise = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=gpytorch.constraints.GreaterThan(1e-6))
    noise.noise = 0.01
    standardised = torch.tensor((values - mean) / scale)
    kernel = get_covar_module_with_dim_scaled_prior(features.shape[1], use_rbf_kernel=False)
    model = Complete(
        torch.tensor(features),
        scaled(times),
        standardised,
        noise,
        outcome_transform=None,
        covar_module_X=kernel,
    )
    settings, dense = gpytorch.settings, 10_000
    with warnings.catch_warnings(action="ignore"):
        with settings.fast_computations(), settings.max_cholesky_size(0 if model.mask_valid.all() else dense):
            likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(noise, model).train()
            fit_gpytorch_mll_scipy(likelihood, options={"maxiter": 200})
        with torch.no_grad(), settings.max_cholesky_size(dense), settings.skip_posterior_variances():
            predicted = model.eval().posterior(torch.tensor(new_features), scaled(new_times)).mean.numpy()
    return mean + scale * predicted.reshape(len(new_features), -1)


def _filled(times, values):
    """A gap follows the mean curve, at the distance that the nearest samples keep from it."""
    mean = np.nanmean(values, axis=0)
    gaps = np.isnan(values)
    rows = zip(values - mean, gaps, strict=True)
    return mean + np.array([np.interp(times, times[~gap], row[~gap]) for row, gap in rows])


PEERS = {"podi": podi, "kronecker": latent_kronecker}
