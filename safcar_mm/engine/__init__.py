"""The runner, optimizer groups, hooks and few-shot fitting."""
