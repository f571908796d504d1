"""Prints the seconds that NumPy takes for one piece of work of sections/tensors.lua, in the quickest of its ways."""

import statistics
import sys
import timeit

import numpy

ROUNDS, SAMPLE_SECONDS = 21, 0.01


def transpose(side):
    source, target = numpy.ones((2, side, side), "float32")
    return [lambda: numpy.copyto(target, source.T)]


def image(height, width):
    source, target = numpy.ones((height, width, 3), "uint8"), numpy.ones((3, height, width), "float32")
    return [lambda: numpy.copyto(target, source.transpose(2, 0, 1))]


def take(rows, columns, count, has_out):
    source, out = numpy.ones((rows, columns), "float32"), numpy.ones((count, columns), "float32")
    indices = numpy.random.default_rng(1).permutation(rows)[:count]
    if not has_out:
        return [lambda: source.take(indices, 0), lambda: source[indices]]
    # Only "raise" checks the indices, and it pays for that with a second copy.
    return [lambda mode=mode: source.take(indices, 0, out, mode) for mode in ("raise", "clip")]


def median_seconds(work):
    calls = int(SAMPLE_SECONDS / min(timeit.repeat(work, number=1, repeat=3))) + 1
    return statistics.median(timeit.repeat(work, number=calls, repeat=ROUNDS)) / calls


ways = {"transpose": transpose, "image": image, "take": take}[sys.argv[1]](*map(int, sys.argv[2:]))
print(min(map(median_seconds, ways)))
