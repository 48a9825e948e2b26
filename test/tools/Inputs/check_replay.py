"""Checks the JSON of `weft replay` against that of `weft sweep` over the same sizes.

usage: check_replay.py REPLAY.json SWEEP.json REQUESTS.csv DIM MOST_BUCKETS
"""

import itertools
import json
import math
import sys
from pathlib import Path

replay, sweep = (json.loads(Path(path).read_text()) for path in sys.argv[1:3])
requests = [int(line) for line in Path(sys.argv[3]).read_text().split()]
dim, most = sys.argv[4], int(sys.argv[5])
seconds = {point["dims"][dim]: point["seconds"] for point in sweep}
flops = {point["dims"][dim]: point["flops"] for point in sweep}
policies = {policy["policy"]: policy for policy in replay["policies"]}
sizes = sorted(set(requests))


def padded(buckets):
    return [min(bucket for bucket in buckets if bucket >= size) for size in requests]


def total(costs, buckets):
    return sum(costs[size] for size in padded(buckets))


best = replay["best_buckets"][dim]
choices = [
    (*others, sizes[-1]) for k in range(most) for others in itertools.combinations(sizes[:-1], k)
]
assert math.isclose(total(seconds, best), min(total(seconds, each) for each in choices))
assert (replay["requests"], replay["distinct_sizes"]) == (len(requests), len(sizes))

powers = {1 << (size - 1).bit_length() for size in sizes}
plain = {
    "recompile": sizes,
    "pad_to_max": sizes[-1:],
    "powers_of_two": powers,
    "best_buckets": best,
}
for name, buckets in plain.items():
    policy = policies[name]
    assert policy["compilations"] == len(buckets), name
    assert math.isclose(policy["run_seconds"], total(seconds, buckets)), name
    wasted = 1 - total(flops, sizes) / total(flops, buckets)
    assert math.isclose(policy["wasted_flops_fraction"], wasted), name
    assert math.isclose(policy["padding_fraction"], 1 - sum(requests) / sum(padded(buckets))), name
    assert policy["compile_seconds"] > 0, name
    assert math.isclose(policy["total_seconds"], policy["compile_seconds"] + policy["run_seconds"])
    if name != "recompile":
        times = sorted(seconds[size] for size in padded(buckets))
        assert policy["latency_seconds"]["p50"] == times[(len(times) - 1) // 2], name
        assert policy["latency_seconds"]["max"] == times[-1], name

# The first request of each size waits for the compiler, and the others do not.
recompile = policies["recompile"]
slowest = max(each["compile_seconds"] + each["seconds"] for each in recompile["programs"])
assert recompile["latency_seconds"]["max"] == slowest
assert recompile["latency_seconds"]["p50"] in seconds.values()

assert policies["bound"]["compilations"] == 1
assert policies["bound"]["run_seconds"] > policies["best_buckets_masked"]["run_seconds"]
assert policies["bound"]["wasted_flops_fraction"] == policies["pad_to_max"]["wasted_flops_fraction"]
