"""Runs the Dockerfile's steps without Docker: each stage in a copy of a clean Debian root, entered
with chroot.

    sudo debootstrap --variant=minbase bookworm /tmp/base
    sudo python3 -m scripts.try_dockerfile /tmp/base /tmp/stages        # build
    sudo python3 -m scripts.try_dockerfile /tmp/base /tmp/stages serve  # as the image's user

DATABASE_URL and POSTBOX_*__* variables are passed in, as `docker run --env` would. A variable with
the name of an ARG replaces its default, as `--build-arg` would.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parent.parent
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def main(base: Path, stages: Path, arguments: list[str]) -> None:
    building = not arguments
    lines = (SOURCE / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    for verb, _, rest in (
        line.partition(" ") for line in lines if line and not line.startswith("#")
    ):
        if verb == "FROM":
            root = stages / (rest.split()[2] if " AS " in rest else "image")
            folder = "/"
            user = "0"
            entry = []
            environ = {"PATH": PATH}
            if building:
                stages.mkdir(exist_ok=True)
                subprocess.run(["cp", "--archive", "--no-target-directory", base, root], check=True)
        elif verb == "ENV":
            environ |= dict(
                pair.replace("$PATH", environ["PATH"]).split("=", 1) for pair in rest.split()
            )
        elif verb == "ARG" and building:
            name, _, default = rest.partition("=")
            environ[name] = os.environ.get(name, default.strip('"'))
        elif verb == "WORKDIR":
            folder = rest
            (root / folder[1:]).mkdir(exist_ok=True)
        elif verb == "USER":
            user = rest
        elif verb == "ENTRYPOINT":
            entry = json.loads(rest)
        elif verb == "RUN" and building:
            subprocess.run([*_enter(root, user, folder), "sh", "-c", rest], env=environ, check=True)
        elif verb == "COPY" and building:
            _copy(rest.split(), stages, root, folder)
    if arguments:
        given = {
            k: v for k, v in os.environ.items() if k == "DATABASE_URL" or k.startswith("POSTBOX_")
        }
        os.execvpe("chroot", [*_enter(root, user, folder), *entry, *arguments], environ | given)


def _enter(root: Path, user: str, folder: str) -> list[str]:
    return ["chroot", f"--userspec={user}", str(root), "env", f"--chdir={folder}"]


def _copy(words: list[str], stages: Path, root: Path, folder: str) -> None:
    origin = (
        stages / words.pop(0).removeprefix("--from=") if words[0].startswith("--from=") else SOURCE
    )
    target = root / str(Path(folder, words.pop()))[1:]
    for source in (origin / word.lstrip("/") for word in words):
        if source.is_dir():
            ignore = shutil.ignore_patterns("__pycache__") if origin == SOURCE else None
            shutil.copytree(source, target, symlinks=True, ignore=ignore)
        else:
            shutil.copy(source, target)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
