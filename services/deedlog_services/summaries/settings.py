"""The settings of the summaries service."""

from pydantic import Field, SecretStr

from deedlog_services.runtime.settings import Settings


class SummariesSettings(Settings):
    """The shared settings, with where and how often notifications are sent."""

    notify: SecretStr | None = Field(
        None,
        description="Where messages go: URLs, with commas between. `http` and `https` ones get "
        "signed JSON, and any other is one of Apprise's.",
    )
    notify_secret: SecretStr | None = Field(
        None, description="Signs the JSON, as `whsec_BASE64`; else `access/notify.secret` is made."
    )
    notify_after: float = Field(
        5, ge=0, description="Seconds for which news is gathered into one message, at the least."
    )
