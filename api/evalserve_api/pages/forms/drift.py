"""The form that asks whether the data have changed."""

from evalserve_api.pages.forms import guesses, rows, typed
from evalserve_api.pages.forms.columns import Columns
from evalserve_api.pages.forms.form import MAIN, MORE, Form
from evalserve_api.pages.forms.plans import Order
from evalserve_service.service import Project


def drift(form: Form, project: Project, columns: Columns) -> Order:
    where, _ = rows.where(form, columns, label="The new rows, by")
    about: rows.Fields = {"empty": "this file", "fills": ["/reference"]}
    other = rows.other_dataset(form, project, columns, "reference", "Compare them with", **about)
    earlier, _ = rows.where(form, other or columns, "reference:where", "The earlier rows, by")
    if not (other or earlier):
        form.need("reference", "Choose another file, or say which rows of this one are the earlier ones.")
    form.part(MORE)
    groups = form.select("groups", "Groups", columns.names(), hint="Rows that belong together, as one patient's.")
    request: rows.Fields = {
        "dataset": columns.dataset.id,
        "where": where,
        "reference": {"dataset": (other or columns).dataset.id, "where": earlier},
        "groups": groups,
        "confidence": rows.confidence(form),
    }
    form.part(MAIN)
    shared = [name for name in columns.names() if name in (other or columns).names()]
    shared = [name for name in shared if name not in (*where, *earlier, groups)]
    guess = guesses.features(columns, [name for name in shared if columns.type(name) != "date"])
    if set(shared) & set(columns.names("date")):
        guess = guess._replace(reason=f"{guess.reason} Dates are left out, as later rows always differ in them.")
    request["columns"] = form.ticks("columns", "Columns", shared, guess=guess, is_needed=True)
    hint = "The largest distance that passes, where 0 is no change and 1 is no overlap."
    request["tolerance"] = form.typed("tolerance", "Tolerance", typed.share, hint=hint, placeholder="0.1")
    return Order("drift", request | rows.record(form, columns))
