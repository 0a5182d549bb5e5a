"""The edge to boto3."""
