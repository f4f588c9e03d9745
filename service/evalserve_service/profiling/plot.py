"""A dataset's rows on their first two principal components."""

from evalserve_service.plots.plot import Spec
from evalserve_service.plots.style import chart, colour, layer, number, rows_of, tooltip
from evalserve_service.profiling.results import Projection


def projection_spec(projection: Projection) -> Spec:
    names = [f"cluster {cluster + 1}" for cluster in range(projection.n_clusters)]
    clusters = [names[cluster] for cluster in projection.cluster]
    x, y = (
        number(field, f"Component {place} ({share:.0%} of the variance)")
        for place, field, share in zip((1, 2), "xy", projection.explained_variance, strict=True)
    )
    dots = layer(
        {"type": "circle", "size": 24, "opacity": 0.6, "aria": False},
        rows_of(row=projection.row, x=projection.x, y=projection.y, cluster=clusters),
        x=x,
        y=y,
        color=colour("cluster", names),
        tooltip=tooltip("cluster", row="Row"),
    )
    return chart([dots], "Colours are k-means clusters, found without regard to any outcome.")
