"""Solves many runs of one system at once.

`methods` writes one adaptive step as symbolic arithmetic, `tape` flattens it into instructions, and `kernel`,
the only compiled code, plays those on many runs side by side. So a new network compiles nothing.
`ensemble` takes the runs from breakpoint to breakpoint, and moves stiff ones to the implicit method.
"""
