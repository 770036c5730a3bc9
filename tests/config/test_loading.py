import pytest

from postbox.config import ConfigError, load_settings
from postbox.config.keys import secrets_of


@pytest.fixture
def load(tmp_path):
    def load(text="", **environ):
        (tmp_path / "config.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(tmp_path / "config.toml", environ)

    return load


def test_the_environment_wins_over_the_file_and_keeps_the_rest(load):
    settings = load(
        "[http]\nport = 1\nhost = '::1'\n[limits.my_api]\nrate = 1\nper = 5",
        POSTBOX_HTTP__PORT="2",
        POSTBOX_LIMITS__MY_API__RATE="7",
        POSTBOX_LIMITS__AI_DETECTION__DAILY="9",
        POSTBOX_CREATORS__ENABLED="false",
    )
    assert (settings.http.port, settings.http.host, settings.installed) == (2, "::1", ())
    assert (settings.limits["my_api"].rate, settings.limits["my_api"].per) == (7, 5)
    assert settings.limits["ai-detection"].daily == 9


def test_short_names_work_and_lose_to_full_ones(load):
    settings = load(
        DATABASE_URL="postgresql://short",
        POSTBOX_DATABASE__URL="postgresql://full",
        YOUTUBE_API_KEY="12345",
        AI_ENHANCER_RATE_PER_MINUTE="30",
    )
    assert (settings.database.url, settings.youtube.api_key) == ("postgresql://full", "12345")
    assert (settings.limits["ai-detection"].rate, settings.limits["ai-detection"].per) == (30, 60)


@pytest.mark.parametrize("text", ["a.jobs, b", '["a.jobs", "b"]'])
def test_a_variable_holds_a_list_with_commas_or_as_json(load, text):
    assert load(POSTBOX_JOBS=text).jobs == ("a.jobs", "b")


@pytest.mark.parametrize("line_end", ["\n", "\r", "\r\n"])
def test_a_line_end_after_a_variable_is_dropped(load, line_end):
    assert load(YOUTUBE_API_KEY=f"12345{line_end}").youtube.api_key == "12345"


def test_kubernetes_service_variables_are_not_ours(load):
    assert load(POSTBOX_PORT="tcp://10.0.0.1:80", POSTBOX_SERVICE_HOST="10.0.0.1").http.port == 8080
    assert load(POSTBOX_HTTP_PORT="tcp://10.0.0.1:80").http.port == 8080


@pytest.mark.parametrize("rest", ["DATABASE__URL", "HTTP__PUBLIC_URL", "MAIL__PASSWORD_FILE"])
def test_a_variable_with_one_underscore_too_few_is_refused(load, rest):
    with pytest.raises(ConfigError, match=f"Did you mean POSTBOX_{rest}, with two underscores"):
        load(**{f"POSTBOX_{rest.replace('__', '_')}": "any"})


@pytest.mark.parametrize("text", ["[creators]\nenabled = False", "[http]\nhost = 0.0.0.0"])
def test_a_value_that_is_not_toml_gets_a_hint(load, text):
    with pytest.raises(ConfigError, match=r"line 2.* Text needs quotes"):
        load(text)


def test_secrets_come_from_files_and_stay_out_of_reprs(load, tmp_path):
    (tmp_path / "key").write_text("from-a-file\n")
    settings = load(
        GEMINI_API_KEY_FILE=str(tmp_path / "key"), POSTBOX_MAIL__PASSWORD_FILE=str(tmp_path / "key")
    )
    assert list(secrets_of(settings)) == ["from-a-file"] * 2
    assert "from-a-file" not in f"{settings} {settings.gemini!r}"


def test_a_file_saved_by_notepad_is_read(load):
    assert load(b"\xef\xbb\xbf[http]\r\nport = 1\r\n").http.port == 1


@pytest.mark.parametrize(
    ("text", "environ", "expected"),
    [
        ("[http]\nprot = 1", {}, "Unknown setting http.prot. Did you mean http.port?"),
        ("[htpp]\nport = 1", {}, "Did you mean http?"),
        ("grace = 1", {}, "Did you mean worker.grace?"),
        ("[http]\njobs = []", {}, "jobs belongs at the top level"),
        ("[queues.mail]\nconcurency = 1", {}, "Did you mean queues.mail.concurrency?"),
        ("[queues]\nconcurrency = 1", {}, "[queues.NAME]"),
        ("[queues.mail]\nconcurrency = 0", {}, "queues.mail.concurrency: Expected `int` >= 1"),
        ("[http]\nport = '80'", {}, "http.port: Expected `int`, got `str`"),
        ("[worker]\ngrace = inf", {}, "worker.grace: it must be a finite number"),
        ("[log]\nlevel = 'loud'", {}, "Choose from: 'debug', 'info'"),
        (
            "[supervisors.main]\nqueues = ['a', 'b']\nconcurrency = 1",
            {},
            "supervisors.main: concurrency is too small",
        ),
        ("[http]\npublic_url = 'example.com'", {}, "http.public_url must look like"),
        ("http = 1", {}, "http must be a table"),
        ("[http\n", {}, "line 1"),
        ("[http]".encode("utf-16"), {}, "save it as UTF-8"),
        ("", {"POSTBOX_HTTP__PROT": "1"}, "(from POSTBOX_HTTP__PROT). Did you mean http.port?"),
        ("", {"POSTBOX_HTTP__PORT": "eighty"}, "http.port (from POSTBOX_HTTP__PORT)"),
        ("", {"DATABASE_URL": "mysql://me:hunter2@host"}, "database.url must look like"),
        (
            "",
            {"DATABASE_URL_FILE": "/no/such/file"},
            "DATABASE_URL_FILE: cannot read /no/such/file",
        ),
    ],
)
def test_a_mistake_is_named_in_one_line(load, text, environ, expected):
    with pytest.raises(ConfigError) as caught:
        load(text, **environ)
    assert expected in str(caught.value)
    assert "\n" not in str(caught.value) and "hunter2" not in str(caught.value)
