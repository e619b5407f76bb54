"""Code that targets Windows asks for DataLoader workers."""
