"""The commands of `dod`, a module for each feature."""
