"""Figures for people. Each module imports Plotly itself, so importing the package costs nothing."""
