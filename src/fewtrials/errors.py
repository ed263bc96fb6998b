"""Every error that a user can cause. Each message names the cause and the remedy."""


class FewtrialsError(Exception):
    """Something asked of fewtrials could not be done."""


class InputError(FewtrialsError, ValueError):
    """A value, array or table that cannot be used as given."""


class EmptyRegion(InputError):
    """No setting of the factors meets the conditions."""
