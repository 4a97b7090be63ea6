"""A user's own operators: functions that become tables, and units that become hardware."""
