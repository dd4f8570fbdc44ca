"""`python -m tagseg`, which is also how `torchrun -m tagseg` starts."""

from tagseg.cli import main

main()
