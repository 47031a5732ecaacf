import math


def interior_cycles(space, n):
    return math.inf


def interior_point(space, rows, dual, effort):
    return None
