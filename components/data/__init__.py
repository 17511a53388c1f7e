"""The files and formats that steps share."""
