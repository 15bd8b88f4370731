"""What is public has to keep working for good. surface.txt lists it."""

from tests.surface import SNAPSHOT, surface

REGENERATE = "To accept this, run: scripts/uv run python -m tests.surface"


def test_the_public_surface_is_the_one_that_was_promised():
    promised, now = (
        [line for line in text.splitlines() if line and not line.startswith("#")]
        for text in (SNAPSHOT.read_text(encoding="utf-8"), surface())
    )
    gone, added = sorted(set(promised) - set(now)), sorted(set(now) - set(promised))

    assert not gone, "\n".join(
        [
            "These were removed or changed, which breaks the promise of compatibility. Unless "
            "one only accepts more than before, put them back:",
            *gone,
        ]
    )
    assert not added, "\n".join(
        [
            f"These are new. That breaks nothing unless one is required, but each is for good. {REGENERATE}",
            *added,
        ]
    )
