"""SBML import: `document` opens a file safely, `mathml` reads its formulas, and `model` gives its equations."""
