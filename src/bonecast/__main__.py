"""`python -m bonecast`."""

from bonecast.cli import main

if __name__ == "__main__":
    main()
