"""How figures are spelled."""

COMPARED = ("Work", "sortview", "Baseline", "Ratio")


def spell(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{int(seconds < 0.1)}f} ms"


def comparison(work, ours, baseline="", theirs=None):
    """A row of COMPARED, from two times."""
    if theirs is None:
        return work, spell(ours)
    return work, spell(ours), f"{baseline}: {spell(theirs)}", f"{ours / theirs:.2f}× as long"
