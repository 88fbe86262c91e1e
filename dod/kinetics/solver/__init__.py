"""Solves many runs of one system at once.

`methods` and `control` write one adaptive step as symbolic arithmetic, and `tape` flattens it into
instructions. `kernel`, the only compiled code, plays those on many runs side by side, so a new network
compiles nothing.
`ensemble` takes the runs from breakpoint to breakpoint, and moves stiff ones to the implicit method.
"""
