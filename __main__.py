"""`python -m worldspec`."""

from .cli.main import main

main()
