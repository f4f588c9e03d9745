"""What a checked evaluation asks for."""

from evalserve_service.schemas.predictions import Layout
from evalserve_service.work import Plan


class EvaluationPlan(Plan):
    layout: Layout
