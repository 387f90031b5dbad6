"""Why a resize is wrong."""
