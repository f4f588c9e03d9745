"""An evaluation through the library, with its result as objects rather than as JSON."""

import polars as pl

import evalserve


def evaluate(table, spec):
    return evalserve.evaluate(data=pl.DataFrame(dict(table), nan_to_null=True), **spec)._run.result
