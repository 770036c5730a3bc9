"""Faults of the set-up, which a person has to mend."""


class DatabaseSetupError(Exception):
    """The database cannot be used as it is. The message says what to do."""


class SchemaTooNew(DatabaseSetupError):
    """A later release changed the schema in a way that this one cannot work with."""
