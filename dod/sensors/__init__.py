"""Soft sensors: lab values now, and final quality ahead of time, from process logs.

The faces
    sensor.py       SoftSensor: tables in, tables out. It takes settings.py, and folder.py stores it
    live.py         LiveSensor: one reading at a time, checked by uploads.py and kept by stream.py
    records.py      what both of them answer
From tables to features
    reading.py      tables -> the arrays of batches.py; columns.py finds which column is what
    plant.py        what is usual in the logs; alignment.py says how far a batch has come
    history.py      a batch so far, and the features of any moment in it
From features to a quality
    model.py        the trained sensor, made of the next three; training.py builds it, summary.py describes it
    tracker.py      the quality now; bias.py corrects it by the lab values that have arrived
    forecaster.py   the quality at the end of the batch
    monitor.py      whether the process is still the one that was trained on
    regression.py   chooses among candidates.py by held-out batches; scale.py gives the bands
An example
    resin_plant.py  a simulated plant to try a sensor on
"""

import lazy_loader

# The names in __init__.pyi load on first use: listing sensors needs no pandas or scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
