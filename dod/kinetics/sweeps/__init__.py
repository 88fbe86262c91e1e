"""More simulations than memory holds: `plan` says which runs, and `cube` writes them to zarr."""
