"""Fast, accurate pairwise Minkowski distances."""

from . import reference
from ._columns import column_scale
from ._condensed import squareform
from ._config import __version__, show_config
from ._matches import Matches
from ._matrix import blocks, cdist, paired, pdist
from ._neighbors import Neighbors, knn, radius
from ._vector import chebyshev, cityblock, euclidean, minkowski, seuclidean, sqeuclidean
from ._verify import Report, verify

__all__ = [
    "Matches",
    "Neighbors",
    "Report",
    "__version__",
    "blocks",
    "cdist",
    "chebyshev",
    "cityblock",
    "column_scale",
    "euclidean",
    "knn",
    "minkowski",
    "paired",
    "pdist",
    "radius",
    "reference",
    "seuclidean",
    "show_config",
    "sqeuclidean",
    "squareform",
    "verify",
]
