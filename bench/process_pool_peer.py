"""Prints the seconds that a small job takes through ProcessPoolExecutor, from submit to result: the median of many."""

import statistics
import time
from concurrent.futures import ProcessPoolExecutor


def double(number):
    return number * 2


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        samples = []
        for _ in range(21):
            start = time.perf_counter()
            for number in range(100):
                pool.submit(double, number).result()
            samples.append((time.perf_counter() - start) / 100)
    print(statistics.median(samples))
