"""One reactor's loop. Start one for each reactor: python reactor.py http://localhost:8000 R1"""

import math
import sys

from dod_api import Client


def measure(conditions, time):
    """A simulated assay. Put the calls to your own equipment here."""
    rate = 10 * conditions["catalyst"] * 2 ** ((conditions["temperature"] - 70) / 20)
    return 1 - math.exp(-rate * time)


url, reactor = sys.argv[1:]
study = Client(url).study("first-order")
while not study.status().stop:
    (run,) = study.ask(reactors=[reactor])  # after a crash, this gives the unfinished run back
    for time in run.sample_times:
        study.tell(run.id, {"time": [time], "product": [measure(run.conditions, time)]})
    study.tell(run.id, done=True)
    print(run.id, run.conditions)
print(study.status().message)
