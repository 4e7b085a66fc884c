"""How one child is brought to the state that the hook returned."""
