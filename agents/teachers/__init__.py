"""Teachers for `coplay/Teaching-v0` that need no training: they plan, or follow a script."""
