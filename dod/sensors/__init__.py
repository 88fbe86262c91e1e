"""Soft sensors: lab values now, and final quality ahead of time, from process logs.

sensor.py       SoftSensor: tables in, tables out. It takes settings.py, and folder.py stores it
streaming/      LiveSensor: one reading at a time
records.py      what both of them answer
model.py        the trained sensor behind both; training.py builds it, and summary.py describes it
tables/         tables -> batches; cleaning.py takes gross errors out of those for training
features/       a batch -> the features of each moment
quality/        features -> a quality, now and at the end
monitor.py      features -> whether the process is still the one that was trained on
resin_plant.py  a simulated plant to try a sensor on
"""

import lazy_loader

# The names in __init__.pyi load on first use: listing sensors needs no pandas or scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
