"""One genetic algorithm, and the search for an estimator's settings that is built on it."""
