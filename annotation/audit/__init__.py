"""The log of what members do, through pages and API calls (`requests`) and through `commands`."""
