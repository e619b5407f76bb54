"""What every layer uses: findings, settings, the list of rules, and reading and writing files."""
