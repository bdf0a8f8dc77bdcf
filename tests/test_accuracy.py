"""The error bound against an exact oracle, over the whole range of each type."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FLOATS, assert_exact, exact_distance, inf, nan

import fastdist

P = st.sampled_from([0.05, 0.5, 1, 2, 3, 8, 2.5, 100, 1e6, inf]) | st.floats(-1.3, 6).map(
    lambda power: 10**power
)
SEEDS = st.integers(0, 2**32)


def magnitudes(random, dtype, shape):
    """Positive numbers around a random exponent, close together or spread over the range."""
    limits = np.finfo(dtype)
    low, high = limits.minexp - 5, limits.maxexp - 1
    centre = random.choice([0, low, high, random.integers(low, high)])
    spread = random.choice([1, 10, high // 2, 2 * high])
    exponents = np.clip(centre + random.integers(-spread, spread + 1, shape), low, high)
    return np.ldexp(random.uniform(1, 1.999, shape), exponents).astype(dtype)


def hard_rows(random, dtype):
    shape = 4, random.choice([1, 2, 3, 9])
    X = magnitudes(random, dtype, shape) * random.choice(np.array([-1, 1, 1, 0], dtype), shape)
    X[1] = np.where(random.random(shape[1]) < 0.5, X[0], np.nextafter(X[0], 0))
    if random.random() < 0.3:
        X[random.random(shape) < 0.2] = random.choice([nan, nan, inf, -inf])
    return X


LAYOUTS = [
    np.asarray,
    np.asfortranarray,
    lambda X: X.astype(X.dtype.newbyteorder()),
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
]


def check_all_pairs(X, p, backend, layout=np.asarray, squared=False, omit=False, **factors):
    options = {"metric": "sqeuclidean"} if squared else {"p": p}
    policy = "omit" if omit else "propagate"
    D = fastdist.cdist(layout(X), X, backend=backend, nan_policy=policy, **options, **factors)
    for i, j in zip(*np.triu_indices(len(X)), strict=True):
        assert_exact(
            D[i, j], exact_distance(X[i], X[j], p, **factors, squared=squared, omit=omit), p
        )


@pytest.mark.parametrize("dtype", ["float16", *FLOATS])
@settings(max_examples=300)
@given(SEEDS, P, st.sampled_from(LAYOUTS))
def test_floats(backend, dtype, seed, p, layout):
    check_all_pairs(hard_rows(np.random.default_rng(seed), dtype), p, backend, layout)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("given_options", ["w", "scale", "omit", "w scale omit"])
@settings(max_examples=200)
@given(SEEDS, P, st.booleans())
def test_weights_scales_and_gaps(backend, dtype, given_options, seed, p, squared):
    random = np.random.default_rng(seed)
    X, options = hard_rows(random, dtype), {"omit": "omit" in given_options}
    for name in sorted({"w", "scale"} & set(given_options.split())):
        options[name] = magnitudes(random, random.choice(["float16", *FLOATS]), X.shape[1])
    if "w" in options:
        options["w"] = np.minimum(options["w"].astype(float), 1e307)
        options["w"] *= random.random(X.shape[1]) < 0.9
    check_all_pairs(X, p, backend, squared=squared and p == 2, **options)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
@settings(max_examples=30)
@given(SEEDS, P, st.sampled_from(LAYOUTS))
def test_integers(backend, dtype, seed, p, layout):
    random, limits = np.random.default_rng(seed), np.iinfo(dtype)
    X = random.integers(limits.min, limits.max, (4, 3), dtype, endpoint=True)
    X[1], X[2, 0], X[3, 0] = X[0] ^ random.integers(0, 8, 3, dtype), limits.min, limits.max
    check_all_pairs(X, p, backend, layout)
