"""Why a pad is wrong."""
