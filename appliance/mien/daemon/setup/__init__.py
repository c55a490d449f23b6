"""`mien setup`: configures a device from a file on its boot partition."""
