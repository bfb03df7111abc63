"""`python -m olskit`."""

from olskit.cli import main

if __name__ == "__main__":
    main()
