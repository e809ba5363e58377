"""One instruction: searching, choosing among what is found, confirming it and arriving."""
