"""How a request is checked, recorded and computed. app.py puts it together, and listening.py serves it.

monitoring.py, access.py, bodies.py, idempotency.py   what each request passes, in this order
dependencies.py, shelf.py                             what a route can ask for, such as an open study
engine.py, engine_process.py                          the process that computes, from outside and inside
replies.py, problems.py, openapi.py                   what goes back, and its description
cubes.py                                              keeps the zarr cubes current
"""
