"""The HTTP API, a module for each feature. Each defines `router`, with its paths in full."""

# In the order of the OpenAPI description.
MODULES = [
    "studies",
    "decisions",
    "tables",
    "runs",  # after other routes under runs/, since its run ids may contain a slash
    "sensors",
    "jobs",
    "winners",
    "sections",
    "service",
    "page",
]
