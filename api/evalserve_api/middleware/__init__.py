"""What every request passes through. Plain ASGI, which costs microseconds."""
