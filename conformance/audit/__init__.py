"""A model on its way to a runtime: its calls are recorded, replayed, blamed and mended."""
