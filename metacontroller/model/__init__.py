"""Controller specs, objects, selectors and errors."""
