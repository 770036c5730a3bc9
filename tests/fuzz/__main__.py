"""python -m tests.fuzz NAME [libFuzzer's options]: mutate a target's samples until one breaks
its rules.
"""

import resource
import sys
from pathlib import Path

MEMORY = 3 * 2**30
DEFAULTS = ["-max_total_time=30", "-timeout=5", "-max_len=8192", "-print_final_stats=1"]


def main():
    try:
        import atheris
    except ImportError:
        sys.exit("Fuzzing needs atheris: pip install -e '.[dev,fuzz]'")
    with atheris.instrument_imports(include=["postbox"]):
        from tests.fuzz.targets import TARGETS

    name, *options = sys.argv[1:] or [""]
    if name not in TARGETS:
        sys.exit(f"Name one of: {', '.join(TARGETS)}")
    check, samples = TARGETS[name]
    folder = Path("build", "fuzz", name)
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(samples):
        (corpus / f"sample-{number}").write_bytes(sample)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    atheris.Setup(
        [sys.argv[0], *DEFAULTS, f"-artifact_prefix={folder}/", *options, str(corpus)], check
    )
    atheris.Fuzz()


main()
