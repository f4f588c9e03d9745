"""The structure of a sample's numeric columns: correlations, principal components and clusters."""

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from evalserve_service.profiling.results import Correlation, Projection
from evalserve_service.statistics.arrays import Floats, Ints

MOST_COLUMNS = 500
_MOST_CORRELATIONS = 20
_MOST_CLUSTERS = 6
_SILHOUETTE_ROWS = 1_000


def standardised(columns: list[pl.Series]) -> tuple[list[str], Floats]:
    """The first columns that vary, at mean 0 and variance 1, with NaN where a value is missing or infinite."""
    scaled = {}
    for column in columns:
        values = column.cast(pl.Float64).to_numpy()
        known = np.isfinite(values)
        if known.any() and values[known].min() < values[known].max():
            values = np.where(known, values / np.abs(values[known]).max(), np.nan)
            scaled[column.name] = (values - values[known].mean()) / values[known].std()
        if len(scaled) == MOST_COLUMNS:
            break
    return list(scaled), np.array(list(scaled.values())).T


def strongest_correlations(names: list[str], values: Floats, weights: Floats) -> list[Correlation]:
    """Pearson's, each over the rows that have both values."""
    if len(names) < 2:
        return []
    known, filled = np.isfinite(values).astype(float), np.nan_to_num(values)
    n, weighed = known.T @ known, known * weights[:, None]
    total, sums = known.T @ weighed, filled.T @ weighed
    with np.errstate(all="ignore"):
        spread = (filled**2).T @ weighed - sums**2 / total
        pearson = (filled.T * weights @ filled - sums * sums.T / total) / np.sqrt(spread * spread.T)
    first, second = np.nonzero(np.triu((n >= 3) & (spread > 1e-9) & (spread.T > 1e-9), 1))
    strongest = np.argsort(-np.abs(pearson[first, second]), kind="stable")[:_MOST_CORRELATIONS]
    return [
        Correlation(a=names[a], b=names[b], pearson=np.clip(pearson[a, b], -1, 1), n=int(n[a, b]))
        for a, b in zip(first[strongest], second[strongest], strict=True)
    ]


def projection(names: list[str], values: Floats, rows: Ints, labels: pl.Series | None) -> Projection | None:
    """A missing value stands at its column's mean."""
    from sklearn.decomposition import PCA  # A second of start-up that most processes can do without.

    if len(names) < 2 or len(rows) < 3:
        return None
    values = np.nan_to_num(values)
    pca = PCA(2, random_state=0)
    x, y = pca.fit_transform(values).T
    clusters, silhouette = _clusters(values)
    return Projection(
        features=names,
        explained_variance=pca.explained_variance_ratio_.tolist(),
        loadings=pca.components_.tolist(),
        n_clusters=int(clusters.max()) + 1,
        silhouette=silhouette,
        row=rows.tolist(),
        x=x.round(4).tolist(),
        y=y.round(4).tolist(),
        cluster=clusters.tolist(),
        label=None if labels is None else labels.to_list(),
    )


def _clusters(values: Floats) -> tuple[Ints, float | None]:
    """k-means, with the k that has the best silhouette (Rousseeuw 1987)."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    step = 1 + (len(values) - 1) // _SILHOUETTE_ROWS
    distances = pairwise_distances(values[::step])
    distinct = len({row.tobytes() for row in values.round(4) + 0.0})
    best: Ints = np.zeros(len(values), int)
    silhouette = None
    with threadpool_limits(1, "openmp"):  # The same sums, and so the same clusters, on any machine.
        for k in range(2, min(_MOST_CLUSTERS, distinct, len(values) - 1) + 1):
            clusters = KMeans(k, n_init=3, max_iter=50, random_state=0).fit_predict(values)
            if len(set(clusters[::step])) > 1:
                score = float(silhouette_score(distances, clusters[::step], metric="precomputed"))
                if silhouette is None or score > silhouette:
                    best, silhouette = clusters, score
    return best, silhouette
