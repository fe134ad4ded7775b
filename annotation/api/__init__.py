"""The JSON API that workers use."""
