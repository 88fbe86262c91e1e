"""Measurements of dod beside its peers. See docs/benchmarks.md."""
