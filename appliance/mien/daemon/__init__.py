"""The appliance's commands: the daemon that publishes a camera's events, its diagnostics and its setup."""
