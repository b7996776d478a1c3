"""The soak: a long overload, after which the daemon must hold no more than before."""
