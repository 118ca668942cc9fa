"""The two ways in which Endcap says no."""


class EndcapError(Exception):
    """Something that the user can put right. The message names the cause and the cure."""


class CannotFit(EndcapError):
    """One group has no answer. It gets a row in `problems`, and the other groups go on."""
