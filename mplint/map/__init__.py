"""What each file defines, uses and stores, from a quick reading of it. It says where to look, and proves nothing."""
