"""One run: what it is, the folder that holds it, and the loop that trains it."""
