"""The editing kit: a file's text, statements and names, and the edits that a codemod makes to them."""
