"""Write a Kubernetes controller as one HTTP function, in any language."""

__version__ = "6.0.0"
