"""Sharp, proved bounds from moments alone."""
