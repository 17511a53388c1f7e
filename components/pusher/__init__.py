"""The Pusher step."""
