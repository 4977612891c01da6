from deedlog_services.runtime.output import save


def test_a_file_that_is_replaced_stays_as_private_as_it_was(tmp_path):
    (file := tmp_path / "bundle.json").touch(mode=0o600)
    assert save([b"a", b"bc"], file) == 3
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"abc", 0o600)
    assert list(tmp_path.iterdir()) == [file]
