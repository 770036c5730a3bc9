"""`python -m postbox`."""

from postbox.cli.main import main

if __name__ == "__main__":  # child processes import this module too
    main()
