"""Gene expression programming (Ferreira 2001): a search for a formula that fits a table."""
