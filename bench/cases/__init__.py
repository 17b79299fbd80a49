"""One module for each operation, with a function `cases` that yields `harness.Case`s."""
