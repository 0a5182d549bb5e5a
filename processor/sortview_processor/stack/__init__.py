"""The functions of template.yaml, other than the stream's own handler."""
