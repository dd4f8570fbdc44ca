"""Making runs and folders of masks."""
