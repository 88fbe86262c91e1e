"""SBML import: `document` opens a file safely, `mathml` reads formulas, and `model` gives the equations."""
