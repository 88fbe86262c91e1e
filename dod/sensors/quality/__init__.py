"""From features to one quality, with a band.

tracker.py     the quality now; bias.py corrects it by the lab values that have arrived
forecaster.py  the quality at the end of the batch
choice.py      chooses among candidates.py by held-out batches; regression.py fits them
scale.py       plain or logarithmic, and the bands
"""
