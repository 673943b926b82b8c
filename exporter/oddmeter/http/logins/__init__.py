"""A module for each login that needs a library, named after its key. Its `log_in` gives a Grant."""
