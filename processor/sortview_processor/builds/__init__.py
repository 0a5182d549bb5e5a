"""Making a table match its definitions."""
