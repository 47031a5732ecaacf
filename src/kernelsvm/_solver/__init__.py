"""The parts that `_smo.pyx` is made from."""
