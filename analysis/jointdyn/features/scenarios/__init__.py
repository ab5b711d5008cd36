"""How the conclusions move when the primary model is changed, one key at a time."""
