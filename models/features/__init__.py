"""From text and ids to tensors."""
