"""What the commands share: flags, exit codes and the closing summary."""
