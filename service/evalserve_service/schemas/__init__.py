"""Request and result types. They are the OpenAPI schema."""
