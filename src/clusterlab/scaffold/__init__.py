"""Making a course from the template or from an earlier term, and upgrading one."""
