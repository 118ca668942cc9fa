from pathlib import Path

import pytest

from endcap import jobs
from endcap.errors import EndcapError
from endcap.settings import Settings, parse_override


def test_overrides_win_over_later_files_which_win_over_earlier_ones(tmp_path):
    (tmp_path / "a.yml").write_text("shelf_state:\n  history_days: 100\n  history_start: 2024-05-01\nspark: {cores: 1}")
    (tmp_path / "b.yml").write_bytes("\ufeffshelf_state:\r\n  history_days: 200\r\nspark: {cores: 2}".encode())
    settings = Settings.load([tmp_path / "a.yml", tmp_path / "b.yml"], dict([parse_override("spark.cores=3")]))
    shelf = settings.of("shelf_state")
    assert (shelf.history_days, str(shelf.history_start), settings.platform.spark.cores) == (200, "2024-05-01", 3)


def test_ids_and_country_codes_stay_text():
    assert parse_override("a.b=[007, NO, 1e3]") == ("a.b", ["007", "NO", "1e3"])


def test_spark_properties_keep_their_dots():
    settings = Settings.load(overrides={"spark.conf.spark.hadoop.fs.s3a.endpoint": "here"})
    assert settings.platform.spark.conf == {"spark.hadoop.fs.s3a.endpoint": "here"}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("shelf_state.history_dys=3", "Did you mean shelf_state.history_days"),
        ("shelfstate.history_days=3", "Did you mean shelf_state"),
        ("shelf_state.history_days=-1", "history_days=-1 is refused"),
        ("shelf_state.leave_out=[{first: 2025-02-01, last: 2025-01-01}]", "lies before the first"),
        ("inputs.orders.columns.quantity=qty", "orders has no column quantity"),
        ("inputs.orders.time_zone=Mars", "name of a time zone"),
        ("spark.cores", "has no value"),
    ],
)
def test_an_unknown_or_impossible_setting_is_refused(override, message):
    with pytest.raises(EndcapError, match=message):
        Settings.load(overrides=dict([parse_override(override)]))


def test_a_group_that_stands_twice_is_not_silently_halved(tmp_path):
    (tmp_path / "twice.yml").write_text("spark: {cores: 1}\nspark: {memory: 2g}")
    with pytest.raises(EndcapError, match="spark stands twice"):
        Settings.load(tmp_path / "twice.yml")


@pytest.mark.parametrize("file", sorted((Path(__file__).parent.parent / "conf").iterdir()), ids=lambda file: file.name)
def test_the_shipped_files_load(file):
    assert all(Settings.load(file).of(job).history_days > 0 for job in jobs.NAMES)


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("sell_through:\n  history_start: 31.01.2024\n", "write a day as 2025-10-15"),
        ("tracking:\n\tenabled: false\n", "Use plain spaces"),
        ("tracking:\u00a0\n  enabled: false\n", "Use plain spaces"),
    ],
)
def test_a_settings_file_typed_by_hand_is_refused_with_its_cure(tmp_path, text, cure):
    (tmp_path / "conf.yml").write_bytes(text.encode())
    with pytest.raises(EndcapError, match=cure):
        Settings.load(tmp_path / "conf.yml")
