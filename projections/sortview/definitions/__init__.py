"""What a projection says. Pure."""
