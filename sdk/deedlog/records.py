"""`Record`, which `Client.record` returns."""

from deedlog.format.records import Record as Record
