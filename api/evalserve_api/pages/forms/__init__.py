"""The forms that start runs. One pass over a form's code draws its controls and makes its request."""
