"""One-shot designs, and ways to split rows that have already been measured."""
