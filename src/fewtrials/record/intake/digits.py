"""Whether two values are one result, though a file or a spreadsheet may have rounded it."""

import numpy as np

from fewtrials.arrays import Floats, Mask

# A float32 keeps so many digits; JSON and a spreadsheet's CSV file keep a few more.
FEWEST_DIGITS_KEPT = 7
# It takes so many values to show that they were rounded.
FEWEST_ROUNDED = 4


def same_value(known: Floats, given: Floats) -> Mask:
    """Equal, or a decimal that has been rounded to fewer digits."""
    gaps, sizes = np.abs(known - given), np.abs(known)
    same: Mask = (gaps <= 1e-14 * sizes) | (np.isnan(known) & np.isnan(given))
    if (near := ~same & (gaps <= 1e-6 * sizes) & (given != np.floor(given)) & (sizes > 1e-290)).any():
        leading, gaps, shown = np.floor(np.log10(sizes[near])), gaps[near], given[near]
        for digits in range(FEWEST_DIGITS_KEPT, 15):
            unit = 10.0 ** (leading + 1 - digits)
            has_no_more = np.abs(shown - np.rint(shown / unit) * unit) <= 1e-15 * np.abs(shown)
            same[near] |= has_no_more & (gaps <= unit / 2 + 1e-15 * np.abs(shown))
    return same


def rounded_like(new: Floats, old: Floats) -> Floats:
    """A spreadsheet saves as text only the decimals that it shows."""
    values = np.unique(new[~np.isnan(new)])
    if len(values) >= FEWEST_ROUNDED:
        for scale in 10.0 ** np.arange(7):
            if np.allclose(values * scale, np.rint(values * scale), rtol=1e-14, atol=0):
                return np.asarray(np.trunc(old * scale + np.sign(old) * 0.5000001) / scale)
    return old


def comparable(totals: Floats) -> Floats:
    """To the 7 digits that any file keeps, or to more where the number is whole or has few decimals."""
    with np.errstate(all="ignore"):
        digits = np.where(totals == 0, 0, 6 - np.floor(np.log10(np.abs(totals)))).clip(3, 300)
        return np.where(np.abs(totals) < 1e12, np.rint(totals * 10**digits) / 10**digits, totals) + 0.0
