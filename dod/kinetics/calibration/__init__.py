"""Fits a network's unknown constants to measurements.

priors.py      what is believed of each constant beforehand
magnitudes.py  the size to expect of one that has no guess
problem.py     the measurements, and the constants as standard normal numbers z under their priors
search.py      Levenberg and Marquardt's method from many starts at once
posterior.py   the best fit with its uncertainty, and what leaving a run out would do to it
intervals.py   profile likelihood
summary.py     the same for people, with the constants that the data cannot tell apart

Shapes: b sets of p constants, n runs, m times, and N samples of r responses.
"""
