"""What differs between CompositeController and DecoratorController."""
