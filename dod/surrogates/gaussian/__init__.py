"""The numerics of Kriging, on plain arrays and without scikit-learn."""
