"""The server: how a request is checked, recorded and computed. What it can ask for is in `routes`."""
