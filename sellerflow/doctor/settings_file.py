"""Check who can read the settings file."""

from pathlib import Path

from sellerflow.ingest.probes import Finding, Result, ok


def check_file(path: Path) -> Finding:
    if not path.exists():
        return ok("from the environment")
    if path.stat().st_mode & 0o044:
        return Finding(Result.WARNING, f"other users can read {path}", f"Run `chmod 600 {path}`.")
    return ok(str(path))
