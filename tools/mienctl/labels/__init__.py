"""Label files: from each format's contents to codes on a recording's frames."""
