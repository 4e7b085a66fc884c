"""The fields of any object: paths, the OpenAPI schema, the three-way merge, and managedFields."""
