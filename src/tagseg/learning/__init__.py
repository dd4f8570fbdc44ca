"""What more than one method learns with."""
