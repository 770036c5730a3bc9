"""The released commits, from the repository's history."""

import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
RELEASES = {"0.1.0": "3f5a991"}  # oldest first


def check_out(version, folder):
    """Writes a release's package into `folder`, and returns that folder."""
    git = ["git", "-c", "safe.directory=*", "-C", REPOSITORY]
    archive = subprocess.check_output([*git, "archive", RELEASES[version], "postbox"])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder
