"""Long work as jobs: recorded in a ledger, run in processes of their own, and resumed after a crash."""
