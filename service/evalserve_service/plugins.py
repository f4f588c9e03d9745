"""What a package needs to add a model type. See docs/models.md."""

from evalserve_service.models.explanation import Context, coefficients
from evalserve_service.models.model_type import ModelType
from evalserve_service.models.parameters import Count, Fraction, NonNegative, Param, Positive
from evalserve_service.schemas.models import Explanation

__all__ = [
    "Context",
    "Count",
    "Explanation",
    "Fraction",
    "ModelType",
    "NonNegative",
    "Param",
    "Positive",
    "coefficients",
]
