import subprocess
import sys
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from tagseg.io.paths import command_line, common_folders


@pytest.mark.parametrize(
    ("kind", "files", "folders"),
    [
        (PurePosixPath, ["/a/b/1.jpg", "/a/bc/2.jpg"], ["/a"]),
        (PurePosixPath, ["/a/1.jpg", "/b/2.jpg"], ["/"]),
        (PureWindowsPath, ["C:/a/b/1.jpg", "D:/2.jpg", "C:/a/3.jpg", "//nas/x/y/4.jpg"], ["C:/a", "D:/", "//nas/x/y"]),
    ],
)
def test_each_drive_has_its_own_common_folder(kind, files, folders):
    assert common_folders(map(kind, files)) == list(map(kind, folders))


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a POSIX shell.")
def test_a_shell_reads_the_words_back():
    words = ["a b", "it's", "$HOME", "a;b", "*", ""]
    printed = subprocess.check_output(command_line(["printf", "%s\\n", *words]), shell=True, text=True)
    assert printed.splitlines() == words


def test_windows_gets_its_own_quotes():
    words = ["-o", r"C:\run", r"C:\cats & dogs", "a=1,2", r"C:\it's $5"]
    assert command_line(words, windows=True) == r"""-o C:\run "C:\cats & dogs" "a=1,2" 'C:\it''s $5' """.strip()
