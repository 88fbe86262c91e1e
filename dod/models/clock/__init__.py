"""The clock model: a Gaussian process over the conditions and a time that each set of conditions warps.

Most factors mainly make a batch run faster or slower. On the right clock the curves nearly coincide, and few
runs are enough to learn what is left.

    inputs.py      what the model may know of a sample: nothing that happens after it
    terms.py       the parameters, their priors, and the covariance terms that they give
    covariance.py  one term's covariance between samples, and its slopes
    likelihood.py  the marginal likelihood and its derivatives
    search.py      finding the parameters
    posterior.py   predicting, and leaving curves out
"""

from dod.models.clock.search import fit_clock

__all__ = ["fit_clock"]
