"""Who handed in what, and what it earned: everything that is derived from the stores."""
