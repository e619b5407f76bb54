"""What libraries do, as data, and the code that reads that data."""
