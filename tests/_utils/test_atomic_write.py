import os
import stat

import pytest

from sklearn_vnmf._utils.atomic_write import (
    check_output_path,
    replace_atomically,
    write_bytes_atomically,
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_replaced_file_keeps_its_mode(mode, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    path.chmod(mode)
    os.utime(path, (0, 0))
    with replace_atomically(path) as temporary_path:
        assert get_mode(temporary_path) == mode
        temporary_path.write_text("new")
    assert (path.read_text(), get_mode(path)) == ("new", mode)
    assert path.stat().st_mtime > 0


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can change owners")
def test_replaced_file_keeps_its_owner_and_group(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    os.chown(path, 1234, 5678)
    write_bytes_atomically(path, b"new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_new_file_is_created_in_its_directory_with_default_permissions(tmp_path):
    (tmp_path / "reference").touch()
    with replace_atomically(tmp_path / "a.csv") as temporary_path:
        assert temporary_path.parent.samefile(tmp_path)  # So it inherits that directory's ACL.
    assert get_mode(tmp_path / "a.csv") == get_mode(tmp_path / "reference")


def test_failed_write_keeps_old_file_and_leaves_no_temporary_file(tmp_path):
    def write_and_interrupt():
        with replace_atomically(tmp_path / "a.csv") as temporary_path:
            temporary_path.write_text("new")
            raise KeyboardInterrupt

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_and_interrupt()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@posix_only
def test_write_follows_symbolic_link(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write_bytes_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_text() == "new"


@posix_only
def test_write_does_not_replace_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        write_bytes_atomically(tmp_path / "pipe", b"new")


def test_check_output_path_needs_permission_to_replace(tmp_path):
    path = tmp_path / "a.csv"
    check_output_path(path, overwrite=False)
    path.write_text("old")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        check_output_path(path, overwrite=False, is_replaceable=lambda _: False)
    check_output_path(path, overwrite=True)
    check_output_path(path, overwrite=False, is_replaceable=lambda _: True)
    with pytest.raises(IsADirectoryError):
        check_output_path(tmp_path, overwrite=True)
    with pytest.raises(FileNotFoundError, match="no directory"):
        check_output_path(tmp_path / "missing" / "a.csv", overwrite=True)
