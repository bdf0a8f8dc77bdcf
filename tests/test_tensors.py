import numpy as np
import pytest
from support import assert_same, points

import fastdist
from fastdist._inputs import as_rows

torch = pytest.importorskip("torch")
X = points(9, 4, "float32")
T = torch.from_numpy(X)


@pytest.mark.parametrize(
    "call",
    [
        fastdist.cdist,
        fastdist.pdist,
        lambda X: fastdist.cdist(X.reshape(3, 3, 4), X),
        lambda X: fastdist.paired(X[1:], X[:-1]),
        lambda X: fastdist.squareform(fastdist.pdist(X)),
        lambda X: fastdist.knn(X, k=2).indices,
        lambda X: fastdist.radius(X, r=2).distances,
        lambda X: next(fastdist.blocks(X))[1],
    ],
)
def test_tensors_come_back_as_tensors(call):
    assert_same(call(T).numpy(), call(X))


def test_no_copy_is_made():
    assert np.shares_memory(as_rows(T, "X").read(X.dtype), X)


def test_out_and_bfloat16():
    out = torch.empty(9, 9)
    assert fastdist.cdist(T.bfloat16(), out=out) is out
    assert fastdist.verify(out, T.bfloat16().float())


def test_a_gradient_is_refused():
    wanted = T.clone().requires_grad_()
    for call in (
        lambda: fastdist.cdist(T, wanted),
        lambda: fastdist.euclidean(wanted[0], T[0]),
        lambda: fastdist.pdist(T, w=wanted[0]),
    ):
        with pytest.raises(ValueError, match=r"requires a gradient.*detach"):
            call()
