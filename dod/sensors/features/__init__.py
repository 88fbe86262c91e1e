"""From a batch's readings to the features of any moment in it, without looking ahead.

plant.py      what is usual in the logs; alignment.py says how far a batch has come
history.py    a batch so far, and its features
"""
