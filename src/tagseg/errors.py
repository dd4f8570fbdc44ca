"""Errors that a user can fix. Each message names the file or value, and the fix."""


class TagsegError(Exception):
    """Bad input or a missing resource. The command line prints it without a traceback."""


class PhotoError(TagsegError):
    """One photo cannot be read. A job over many photos names it and goes on."""


class BandsError(PhotoError):
    """A photo has bands to choose from. A fit stops at it, because the choice shapes the model."""
