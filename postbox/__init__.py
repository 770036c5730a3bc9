"""Background jobs on PostgreSQL.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from postbox.app import App as App
    from postbox.queues.admin.jobs import JobFilter as JobFilter
    from postbox.queues.admin.jobs import JobInfo as JobInfo
    from postbox.queues.blocking import BlockingPostbox as BlockingPostbox
    from postbox.queues.blocking_context import BlockingContext as BlockingContext
    from postbox.queues.box import Postbox as Postbox
    from postbox.queues.context import Context as Context
    from postbox.queues.errors import AlreadyCompleted as AlreadyCompleted
    from postbox.queues.errors import DatabaseAway as DatabaseAway
    from postbox.queues.errors import DefinitionError as DefinitionError
    from postbox.queues.errors import DispatchConflict as DispatchConflict
    from postbox.queues.errors import DispatchError as DispatchError
    from postbox.queues.errors import Fail as Fail
    from postbox.queues.errors import Held as Held
    from postbox.queues.errors import Hold as Hold
    from postbox.queues.errors import JobEnded as JobEnded
    from postbox.queues.errors import JobFailed as JobFailed
    from postbox.queues.errors import LeaseLost as LeaseLost
    from postbox.queues.errors import Release as Release
    from postbox.queues.errors import UnknownId as UnknownId
    from postbox.queues.events import Event as Event
    from postbox.queues.flows import Flow as Flow
    from postbox.queues.flows import MemberOutcome as MemberOutcome
    from postbox.queues.flows import batch as batch
    from postbox.queues.flows import chain as chain
    from postbox.queues.hooks import Dispatch as Dispatch
    from postbox.queues.hooks import Run as Run
    from postbox.queues.hooks import RunEnd as RunEnd
    from postbox.queues.hooks import carry as carry
    from postbox.queues.hooks import on_run_end as on_run_end
    from postbox.queues.job import Job as Job
    from postbox.queues.options import Group as Group
    from postbox.queues.options import Limit as Limit
    from postbox.queues.options import QueueDefaults as QueueDefaults
    from postbox.queues.options import Schedule as Schedule
    from postbox.queues.options import WorkOptions as WorkOptions
    from postbox.queues.remote.leases import Lease as Lease
else:
    _NAMES = {
        "app": ["App"],
        "queues.admin.jobs": ["JobFilter", "JobInfo"],
        "queues.blocking": ["BlockingPostbox"],
        "queues.blocking_context": ["BlockingContext"],
        "queues.box": ["Postbox"],
        "queues.context": ["Context"],
        "queues.errors": [
            "AlreadyCompleted",
            "DatabaseAway",
            "DefinitionError",
            "DispatchConflict",
            "DispatchError",
            "Fail",
            "Held",
            "Hold",
            "JobEnded",
            "JobFailed",
            "LeaseLost",
            "Release",
            "UnknownId",
        ],
        "queues.events": ["Event"],
        "queues.flows": ["Flow", "MemberOutcome", "batch", "chain"],
        "queues.hooks": ["Dispatch", "Run", "RunEnd", "carry", "on_run_end"],
        "queues.job": ["Job"],
        "queues.options": ["Group", "Limit", "QueueDefaults", "Schedule", "WorkOptions"],
        "queues.remote.leases": ["Lease"],
    }
    _MODULES = {name: f"postbox.{module}" for module, names in _NAMES.items() for name in names}
    __all__ = sorted(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'postbox' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_MODULES[name]), name)
        return globals()[name]

    def __dir__():
        return __all__
