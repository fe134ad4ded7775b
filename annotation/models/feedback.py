"""What workers send beside their answers."""
