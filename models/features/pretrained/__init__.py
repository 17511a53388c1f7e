"""The parts of a pretrained sentence encoder, read from a folder in Hugging Face's layout."""
