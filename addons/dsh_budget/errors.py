"""The exceptions that reach users as plain messages."""


class UserError(Exception):
    """Something the user can put right; the message says what and how. It may be a Phrase."""


class StoreError(UserError):
    """What we keep could not be read or written."""
