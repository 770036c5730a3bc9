import re
import tomllib

from postbox.config import build_settings
from postbox.service.inventory import take_inventory
from scripts.reference import EXAMPLES, ROOT, generated_files


def test_the_reference_is_in_step_with_the_code():
    stale = [
        str(path.relative_to(ROOT))
        for path, text in generated_files().items()
        if path.read_text() != text
    ]
    assert not stale, "run `make reference`"


def test_config_toml_shows_the_true_defaults_and_examples_that_work():
    uncommented = re.sub(r"(?m)^# (?=\w+ = |\[)", "", (ROOT / "config.toml").read_text())
    values = tomllib.loads(uncommented)
    take_inventory(build_settings(values)).registry()
    assert build_settings(
        {name: table for name, table in values.items() if name not in EXAMPLES}
    ) == build_settings({})
