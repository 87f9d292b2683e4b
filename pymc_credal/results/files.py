"""Write a result or a page without harming the file that is there."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pymc_credal.adapters.fits import open_path
from pymc_credal.errors import InputError

#: Every release's pages have had this title, by which they are known when one is replaced.
PAGE_TITLE = "<title>Credal tests</title>"


def destination(path: Any, argument: str = "path") -> Path:
    """The file that writing to `path` would make, if it can be made."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{argument} is a {type(path).__name__}. Pass the name of a file.")
    target = Path(os.path.realpath(Path(path).expanduser()))
    if os.path.exists(target) and not os.path.isfile(target):
        raise InputError(f'{argument}: "{path}" is a folder or a device. Pass the name of a file.')
    if not os.path.isdir(target.parent):
        raise InputError(f'{argument}: there is no folder "{target.parent}". Make it first.')
    if os.path.isfile(target):
        # Moving a new file over it would succeed whatever its mode.
        if not (target.stat().st_mode & 0o222 and os.access(target, os.R_OK | os.W_OK)):
            raise InputError(f'{argument}: "{path}" is read-only. Name another file.')
        if not _is_ours(target):
            raise InputError(
                f'{argument}: "{path}" exists, and is no result or report of pymc-credal. Name '
                "another file, or delete that one first."
            )
    return target


def _is_ours(file: Path) -> bool:
    """Whether a file is empty, a page that `report` wrote, or a saved result and nothing else."""
    with file.open("rb") as opened:
        start = opened.read(1024)
    if not start or (start.startswith(b"<!doctype html>") and PAGE_TITLE.encode() in start):
        return True
    with suppress(InputError), open_path(file, "path") as tree:
        return not tree.children and {"format_version", "test", "null"} <= set(tree.attrs)
    return False


@contextmanager
def replacing(path: Any) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only once it is whole."""
    target = destination(path)
    scratch = target.with_name(f".credal-{secrets.token_hex(8)}.tmp")
    try:
        scratch.touch()
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    except OSError as error:
        raise InputError(
            f'path: "{path}" cannot be written ({error.strerror or error}). Choose another place.'
        ) from error
    finally:
        scratch.unlink(missing_ok=True)
