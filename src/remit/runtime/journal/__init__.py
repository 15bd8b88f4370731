"""Writing a journal under a lease, and hearing what others write."""
